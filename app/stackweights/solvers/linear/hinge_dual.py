"""The hinge problem on a working set of rows, which each of its solvers improves in place."""

from dataclasses import dataclass

from stackweights.core.dataset import Floats
from stackweights.solvers.linear.rows import Rows


@dataclass(eq=False)
class Restricted:
    """`min ½‖u‖² − pull·u + Σ_r costs_r · max(0, targets_r − x_r·u)`.

    `pull` comes from the violated rows outside the set. The dual has `0 ≤ duals ≤ costs`, and at
    the optimum `u = pull + Σ_r duals_r x_r`.
    """

    rows: Rows
    targets: Floats  # [rows]
    costs: Floats  # [rows]
    pull: Floats  # [d]
    duals: Floats  # [rows]
    point: Floats  # [d]

    def dual_point(self) -> Floats:
        return self.pull + self.rows.combine(self.duals)
