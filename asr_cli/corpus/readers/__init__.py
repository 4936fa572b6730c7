"""One reader per corpus layout, and the detection of layouts."""
