"""Watch the rows of a table: their number, their NULLs, the values of a column, and the keys of its JSON."""
