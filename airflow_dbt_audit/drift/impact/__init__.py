"""Find the models, exposures and people that a change reaches."""
