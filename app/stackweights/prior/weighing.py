"""How much each stored task counts for a new one, and whether any is like it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import Notice, show, show_all, suggest
from stackweights.prior.answers import SimilarityUsed
from stackweights.prior.corpus import Prior
from stackweights.prior.meta.names import META_VERSION, Meta
from stackweights.prior.similarity.model import Likeness

# In standard deviations of the corpus: past its range in one meta-feature, and from the nearest
# task in the root mean square of them all.
_FAR_BEYOND = 2.5
_FAR_FROM_ALL = 2.0


@dataclass(frozen=True)
class Selection:
    """Which tasks may count."""

    exclude: Collection[str] = ()  # tasks or families
    family: str | None = None
    domain: str | None = None


@dataclass(frozen=True, eq=False)
class Weighing:
    likeness: Likeness
    log_shares: Floats  # [tasks] what each counts for beside its similarity; −∞ leaves it out
    similarity: SimilarityUsed
    warnings: tuple[Notice, ...]

    @property
    def log_weights(self) -> Floats:
        return self.likeness.logs + self.log_shares


def weigh(prior: Prior, meta: Meta, similarity: str, selection: Selection) -> Weighing:
    """With no meta-features, all tasks count equally."""
    used, warnings = prior.usable_similarity(similarity if meta else "uniform")
    likeness, log_shares = prior.likeness(meta, used["name"]), prior.log_shares.copy()
    if prior.described.any() and not prior.described.all():
        # Filled in with means, such a task would be closer to everything than real ones are.
        likeness.logs[~prior.described] = _log_mean_exp(likeness.logs[prior.described])
    if prior.outdated and used["name"] != "uniform":
        log_shares[prior.outdated] = -np.inf
        names = show_all(prior.tasks[i].name for i in prior.outdated)
        message = (
            f"Tasks whose meta-features are not of version {META_VERSION} were left out: "
            f"{names}. Compute them again, or use the similarity 'uniform'."
        )
        warnings.append(Notice("other_meta_version", message))
    for one in selection.exclude:
        log_shares[prior.positions.get(one, [])] = -np.inf
    if unknown := [one for one in selection.exclude if one not in prior.positions]:
        message = f"«exclude» has {show_all(unknown)}, but no task or family is named so."
        warnings.append(Notice("unknown_task", message))
    if selection.family or selection.domain:
        kept = [task.is_in(selection.family, selection.domain) for task in prior.tasks]
        log_shares[~np.array(kept, dtype=bool)] = -np.inf
    return Weighing(likeness, log_shares, used, tuple(warnings))


def _log_mean_exp(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).mean()))


def outside_corpus(
    prior: Prior, meta: Meta, weighing: Weighing, selection: Selection
) -> list[Notice]:
    """A warning if no task that counts is like this one, whatever the similarity."""
    reason = _why_none_selected(prior, selection) or _why_unlike(prior, meta, weighing)
    return [Notice("outside_corpus", reason)] if reason else []


def _why_none_selected(prior: Prior, selection: Selection) -> str | None:
    family, domain = selection.family, selection.domain
    if not (family or domain) or prior.select(family, domain):
        return None
    for field, wanted in (("family", family), ("domain", domain)):
        stored = sorted({getattr(task, field) for task in prior.tasks} - {None})
        if wanted and wanted not in stored:
            return f"No task of this problem has the «{field}» {show(wanted)}. " + suggest(
                wanted, stored
            )
    return f"No task has both the «family» {show(family)} and the «domain» {show(domain)}."


def _why_unlike(prior: Prior, meta: Meta, weighing: Weighing) -> str | None:
    scaler = prior.model.scaler
    if scaler is None:
        return None
    own = scaler.standardise([meta])[0]
    given = np.flatnonzero(~np.isnan(own))
    gaps = prior.standardised[given] - own[given, None]
    known = ~np.isnan(gaps) & np.isfinite(weighing.log_shares)
    if not known.any():
        return None
    fix = "The orderings may not hold here. Add tasks like it, or give «observed» scores."
    sizes = np.where(known, np.abs(gaps), 0)
    nearest = np.where(known.any(axis=1), sizes.min(axis=1, where=known, initial=np.inf), 0)
    if nearest.max() > _FAR_BEYOND:
        name = scaler.names[given[nearest.argmax()]]
        return f"No stored task comes near this one's {name} of {meta[name]:,.6g}. {fix}"
    shared = known.sum(axis=0)
    if ((sizes * sizes).sum(axis=0) > _FAR_FROM_ALL**2 * shared)[shared > 0].all():
        return f"No stored task has meta-features like this one's. {fix}"
    return None
