"""The training and the measurement of the prior over combiners."""
