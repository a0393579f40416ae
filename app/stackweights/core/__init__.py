"""What every layer shares: the data, errors, limits and threads."""
