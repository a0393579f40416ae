"""Measurements of speed and quality. Run each from the repository root with `python -m`."""
