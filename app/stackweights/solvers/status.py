"""What every solver says about its answer."""

from dataclasses import dataclass

from typing_extensions import TypedDict


class SolverSummary(TypedDict):
    status: str
    objective: float | None
    gap: float | None
    iterations: int
    seconds: float


@dataclass(frozen=True)
class SolverStatus:
    """`status` is `optimal` only when `gap`, a bound on the objective's error, is in tolerance.

    It is `not_converged` when the solver stopped short, and `not_needed` for a method that solves
    no program, which leaves `objective` and `gap` as None.
    """

    status: str = "not_needed"
    objective: float | None = None
    gap: float | None = None
    iterations: int = 0
    seconds: float = 0.0

    def to_dict(self) -> SolverSummary:
        return {
            "status": self.status,
            "objective": self.objective,
            "gap": self.gap,
            "iterations": self.iterations,
            "seconds": self.seconds,
        }
