"""Every layer shares these names, types, catalog records, argument readers and paths."""
