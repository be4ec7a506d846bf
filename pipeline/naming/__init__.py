"""A workspace's names: how they are stored, and what is said about them."""
