"""The built-in warehouse plug-ins."""
