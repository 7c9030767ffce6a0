"""What makes two values equal, or near enough."""
