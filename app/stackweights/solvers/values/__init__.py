"""Weights for numeric predictions, under squared, absolute and pinball loss."""
