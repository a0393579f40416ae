"""The metrics of classes, one in each file."""
