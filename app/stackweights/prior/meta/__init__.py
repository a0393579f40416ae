"""Meta-features: numbers that describe a task."""
