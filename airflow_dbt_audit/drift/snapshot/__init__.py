"""Read tables' schemas from the catalog, and store them as profiles."""
