"""Write select lists that keep a model running when source columns vanish."""
