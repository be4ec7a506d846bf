"""What needs a person, how they see it, and the log of what they decided."""
