"""The jobs share these on top of any warehouse: the base client and dialect, name resolution and our own tables."""
