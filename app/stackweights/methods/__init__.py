"""The methods that fit a combiner."""
