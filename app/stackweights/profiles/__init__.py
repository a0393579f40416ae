"""Decision profiles, labels, validation splits and metrics."""
