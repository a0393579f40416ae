"""How alike two tasks are, from their meta-features."""
