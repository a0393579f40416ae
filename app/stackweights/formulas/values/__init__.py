"""The formulas that give numbers: one for a row, or a quantile for each level."""
