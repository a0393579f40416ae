"""How predicted numbers and quantiles are combined."""
