"""Follow each model's differences up the project, to the model and column where they start."""
