"""Jobs return these frozen results. The docstring under each field is its entry in the manual's reference."""
