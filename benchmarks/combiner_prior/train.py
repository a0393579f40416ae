"""Train the prior over combiners, and write it into the package.

With `--folds`, first train one network without each fold of families, for `measure`.
"""

import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks.combiner_prior.episodes import Episode, batch, by_shape, episodes
from benchmarks.combiner_prior.sources import fold_of, sources
from benchmarks.harness import parser_with_data
from stackweights.prior.combiners.network import (
    BLOCKS,
    MODEL_OUTPUTS,
    SHIPPED_NETWORK,
    TASK_OUTPUTS,
    Weights,
    propose,
)

WIDTH = 40
ROWS_FEATURE = -10
EPISODES_PER_SHARE = 110
BATCH_SIZES = {12: 32, 64: 8}  # by the slots for models
LEARNING_RATE = 4e-3
# The real tasks are few, and without these the network learns to recognise each of them.
DECAY = 0.8
JITTER = 0.15  # of a feature's spread, shared by an episode's models
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


def untrained(n_features: int, rng: np.random.Generator) -> Weights:
    """Its outputs are zero, which proposes the mean of the models."""
    shapes = {"input": (n_features, WIDTH), "attention": (WIDTH, 1)}
    for block in range(BLOCKS):
        shapes |= {f"{name}{block}": (2 * WIDTH, WIDTH) for name in ("own", "all")}
        shapes |= {f"attention{block}": (WIDTH, 1), f"out{block}": (WIDTH, WIDTH)}
    network = {
        name: rng.normal(0, 0.7 / np.sqrt(shape[0]), shape) for name, shape in shapes.items()
    }
    network["models"] = np.zeros((WIDTH + n_features, MODEL_OUTPUTS))
    network["task"] = np.zeros((2 * WIDTH, TASK_OUTPUTS))
    network |= {f"{name}_bias": np.zeros(matrix.shape[1]) for name, matrix in network.items()}
    return {name: array.astype(np.float32) for name, array in network.items()}


def episode_loss(network: Weights, given: dict[str, jax.Array]) -> jax.Array:
    """The log loss of a blend's component, on rows whose true class is the first."""
    found = propose(network, given["features"], given["kinship"], given["is_model"], jnp)
    scores, multiples = given["scores"], given["multiples"]
    logs = jnp.log(found.floor + scores)
    highest = jax.lax.stop_gradient(logs.max(axis=2, keepdims=True))
    powers = jnp.exp(found.exponents[:, None] * (logs - highest))
    shares = found.weights * given["present"] / (powers @ multiples)
    pooled = (shares[:, :, None] * powers).sum(axis=1)
    logits = found.power * jnp.log(found.floor + pooled) + given["offsets"] @ found.offset_shares
    logits += (found.log_weights[:, None] * jnp.log(found.log_floor + scores)).sum(axis=1)
    losses = jax.nn.logsumexp(jnp.where(multiples > 0, logits, -1e9), axis=1, b=multiples)
    return (given["weights"] * (losses - logits[:, 0])).mean()


@jax.jit
def step(
    network: Weights, state: optax.OptState, given: dict[str, jax.Array], rate: float, decay: float
):
    def loss(network: Weights) -> jax.Array:
        return jax.vmap(episode_loss, (None, 0))(network, given).sum() / max(BATCH_SIZES.values())

    value, gradient = jax.value_and_grad(loss)(network)
    moves, state = OPTIMISER.update(gradient, state, network)
    return (
        jax.tree.map(lambda old, move: old - rate * (move + decay * old), network, moves),
        state,
        value,
    )


def train(found: list[Episode], n_steps: int) -> Weights:
    rng, groups = np.random.default_rng(0), list(by_shape(found).items())
    # Every episode is drawn equally often, although batches of many models are smaller.
    chances = np.array([len(group) / BATCH_SIZES[slots] for (slots, _), group in groups])
    # Only differences between tasks count: those within a task are what the network is there for.
    spreads = np.std([one.evidence.features.mean(axis=0) for one in found], axis=0)
    spreads[ROWS_FEATURE] = 0
    network = untrained(len(spreads), rng)
    state, losses = OPTIMISER.init(network), []
    for i in range(n_steps):
        (slots, _), group = groups[rng.choice(len(groups), p=chances / chances.sum())]
        chosen = [group[j] for j in rng.integers(len(group), size=BATCH_SIZES[slots])]
        rate = LEARNING_RATE * min((i + 1) / 100, 1 - i / n_steps)
        given = batch(chosen, rng)
        given["features"] += JITTER * spreads * rng.normal(size=(len(chosen), 1, len(spreads)))
        network, state, value = step(network, state, given, rate, DECAY)
        losses.append(float(value) * max(BATCH_SIZES.values()) / len(chosen))
        if (i + 1) % 500 == 0:
            print(
                f"step {i + 1}: {np.mean(losses[-500:]):.4f}, {time.process_time():.0f} s",
                flush=True,
            )
    return network


def all_episodes(data: Path) -> list[Episode]:
    rng = np.random.default_rng(0)
    return [
        episode
        for source in sources(data)
        for episode in episodes(source, round(EPISODES_PER_SHARE * source.share), rng)
    ]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--steps", type=int, default=2_500)
    parser.add_argument("--folds", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path(), help="for the folds' networks")
    arguments = parser.parse_args()
    found, n_folds = all_episodes(arguments.data), arguments.folds
    print(f"{len(found):,} episodes", flush=True)
    for fold in range(n_folds):
        others = [one for one in found if not one.family or fold_of(one.family, n_folds) != fold]
        np.savez(arguments.cache / f"without_{fold}.npz", **train(others, arguments.steps))
    np.savez(SHIPPED_NETWORK, **train(found, arguments.steps))


if __name__ == "__main__":
    main()
