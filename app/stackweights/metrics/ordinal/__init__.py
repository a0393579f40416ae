"""The metrics that ordered classes add to those of classification."""
