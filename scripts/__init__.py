"""These scripts build the manual, and run the checks that are too heavy for the test suite."""
