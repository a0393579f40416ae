"""Fit processes, and the queue of asynchronous fits."""
