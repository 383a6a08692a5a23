"""Scorers that use nothing of the product, so that anyone who has the data can check a run."""
