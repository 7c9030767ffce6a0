"""Decide whether two values are equal, or near enough."""
