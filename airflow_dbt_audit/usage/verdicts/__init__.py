"""Turn the evidence into verdicts and a list of models to retire."""
