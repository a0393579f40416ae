"""The metrics of several labels, one in each file. Each is a mean over the labels."""
