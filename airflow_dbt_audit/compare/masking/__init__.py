"""Keep the values of masked columns out of all that a comparison gives."""
