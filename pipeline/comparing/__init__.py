"""Several runs side by side, and the studies that produce them."""
