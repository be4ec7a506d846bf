"""One module per stage. Each is light to import: heavy libraries load inside the work that needs them."""
