"""Arrays, frames and JSON values as a checked `Dataset`."""
