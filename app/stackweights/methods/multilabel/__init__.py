"""The methods for several labels."""
