"""Planning decides what a comparison reads, before any row is read."""
