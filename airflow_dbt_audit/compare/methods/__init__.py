"""Ways to bring the rows of both sides together as pairs."""
