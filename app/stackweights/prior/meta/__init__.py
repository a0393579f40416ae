"""Meta-features: numbers that describe a classification task."""
