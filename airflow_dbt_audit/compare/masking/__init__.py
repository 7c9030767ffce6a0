"""This package alone decides what ``mask_columns`` covers, and withholds it from results, tables and errors."""
