"""The HTTP service: its operations, routes, storage and jobs."""
