"""The fitted combiner."""
