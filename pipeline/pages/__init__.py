"""What the HTML reports share. A page is one file that asks the network for nothing."""
