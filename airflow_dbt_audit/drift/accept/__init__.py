"""Make reviewed drift part of the base profile."""
