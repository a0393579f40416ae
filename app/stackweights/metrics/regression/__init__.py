"""The metrics of one predicted number for each row."""
