"""A metric that the user gives as a function."""
