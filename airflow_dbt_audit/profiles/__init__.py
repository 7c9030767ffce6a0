"""This package holds the stored schema profiles and their history."""
