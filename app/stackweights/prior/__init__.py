"""The ordering prior: which algorithms beat which, on past tasks like a new one."""

from stackweights.prior.advice import Advice, advise
from stackweights.prior.algorithms import recognise_algorithm
from stackweights.prior.corpus import Prior, shipped_prior
from stackweights.prior.meta.extract import compute_meta, compute_meta_pca
from stackweights.prior.meta.names import parse_meta
from stackweights.prior.queries import answer_soi, soi
from stackweights.prior.similarity.model import SIMILARITIES
from stackweights.prior.tasks import Task

__all__ = [
    "SIMILARITIES",
    "Advice",
    "Prior",
    "Task",
    "advise",
    "answer_soi",
    "compute_meta",
    "compute_meta_pca",
    "parse_meta",
    "recognise_algorithm",
    "shipped_prior",
    "soi",
]
