"""Readers for each part of a statement's syntax tree."""
