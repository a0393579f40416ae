"""The choice of loss, penalty and constraint."""

from dataclasses import dataclass, replace

LOSSES = ("hinge", "squared_hinge", "least_squares", "logistic")
PENALTIES = ("l2", "l1", "lp", "elastic_net", "group")
CONSTRAINTS = ("none", "nonnegative", "simplex")


@dataclass(frozen=True)
class Objective:
    loss: str = "hinge"
    penalty: str = "l2"
    constraint: str = "none"
    l1_ratio: float = 0.5  # of `elastic_net`
    p: float = 2.0  # of `lp`

    def simplified(self) -> "Objective":
        """The same objective, with `l1` or `l2` for a penalty that comes down to one of them."""
        if self.penalty == "lp":
            return replace(self, penalty={1.0: "l1", 2.0: "l2"}.get(self.p, "lp"))
        if self.penalty == "elastic_net":
            return replace(self, penalty={1.0: "l1", 0.0: "l2"}.get(self.l1_ratio, "elastic_net"))
        return self

    @property
    def has_dedicated_solver(self) -> bool:
        return self.simplified().penalty == "l2" and self.constraint == "none"
