"""The formulas that give each of several labels a probability."""
