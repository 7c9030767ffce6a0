"""Find what depends on each model and column."""
