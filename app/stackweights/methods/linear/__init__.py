"""The linear combiners of Erdogan and Sen."""

from stackweights.methods.linear.options import parse

__all__ = ["parse"]
