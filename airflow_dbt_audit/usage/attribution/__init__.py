"""Credit each logged query to the models and columns that it reads."""
