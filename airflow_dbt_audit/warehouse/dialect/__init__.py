"""A dialect builds one warehouse's SQL and does no I/O. Each plug-in subclasses the base classes here."""
