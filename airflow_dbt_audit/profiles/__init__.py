"""The stored schema profiles and their history."""
