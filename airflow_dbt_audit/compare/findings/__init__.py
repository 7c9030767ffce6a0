"""Turn paired rows into counts, samples and details."""
