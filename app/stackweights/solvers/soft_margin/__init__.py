"""The linear program of LPBoost and EnsemSP."""

from stackweights.solvers.soft_margin.program import Orderings, SoftMargin, Solution, warm_up

__all__ = ["Orderings", "SoftMargin", "Solution", "warm_up"]
