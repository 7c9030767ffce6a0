"""A method brings both sides' rows into one warehouse, where they are aligned and paired."""
