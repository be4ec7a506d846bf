"""Per-photo work on this machine or on a Ray cluster. Workers read and write image files, and never the catalog."""
