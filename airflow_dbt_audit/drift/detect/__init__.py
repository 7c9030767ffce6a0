"""Find and grade the changes between two schema profiles."""
