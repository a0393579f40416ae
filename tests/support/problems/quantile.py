import numpy as np

from support.problems import regression

LEVELS = [0.1, 0.5, 0.9]


def example(n_rows, seed):
    fields = regression.example(n_rows, seed)
    widths = np.outer([3.2, 3.6, 4.5, 6.3], [-1.28, 0, 1.28])
    return {**fields, "scores": fields["scores"][:, :, None] + widths, "levels": LEVELS}
