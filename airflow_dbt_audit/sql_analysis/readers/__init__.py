"""Each reader walks one part of a statement's syntax tree."""
