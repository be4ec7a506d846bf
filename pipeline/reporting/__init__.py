"""The dataset's own page."""
