"""The fitted combiner, and the methods that fit one."""
