from support.simulated import simulate


def example(n_rows, seed):
    scores, labels = simulate(n_rows, 4, 3, seed)
    return {"scores": scores, "labels": labels}
