"""Propose how B's values were made from A's. Each module finds some patterns, and ``choose`` picks among them."""
