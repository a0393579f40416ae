"""The metrics of predicted quantiles."""
