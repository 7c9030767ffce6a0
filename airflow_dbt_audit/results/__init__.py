"""The frozen results that jobs return."""
