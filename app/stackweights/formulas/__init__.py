"""What a combiner's document means: the arithmetic of each kind."""
