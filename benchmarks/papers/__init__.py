"""Reruns of the experiments in the two papers. The findings are in docs/papers.md."""
