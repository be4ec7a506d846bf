"""Finds the workspace's missing and damaged files, and makes again those that can be made."""
