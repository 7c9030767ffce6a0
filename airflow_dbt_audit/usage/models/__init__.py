"""Choose the models to check, and read what the catalog tells about them."""
