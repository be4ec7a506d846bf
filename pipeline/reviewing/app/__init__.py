"""The process that serves FiftyOne's App. Only it imports FiftyOne."""
