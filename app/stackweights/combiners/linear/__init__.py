"""The linear combiners of Erdogan and Sen."""

from stackweights.combiners.linear.options import parse

__all__ = ["parse"]
