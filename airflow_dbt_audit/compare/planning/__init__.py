"""Decide what a comparison reads, before any row is read."""
