"""Questions to the stored corpus, and the describing of tables for them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.prior import answer_soi, compute_meta, compute_meta_pca
from stackweights.prior.answers import Algorithm, MetaAnswer, SimilarityAnswer, SoiAnswer
from stackweights.prior.meta.names import META_VERSION, read_problem
from stackweights.prior.queries import answer_similarity, list_algorithms
from stackweights.prior.question import SOI_FIELDS, read_meta
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.learned import learned_tasks


def order_algorithms(
    database: Database, fields: Mapping[str, Any], warnings: Sequence[Notice] = ()
) -> SoiAnswer:
    """`warnings` are those of reading the fields."""
    answer = answer_soi(load_prior(database), fields, partial(learned_tasks, database))
    answer["warnings"][:0] = [warning.to_dict(with_template=True) for warning in warnings]
    return answer


def without_table(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """The same question with any raw data reduced to `meta`: the slow part of answering it."""
    meta = read_meta(Fields(fields, "", SOI_FIELDS))
    return {**fields, "meta": meta, "features": None, "labels": None}


def describe_table(fields: Mapping[str, Any], warnings: Sequence[Notice] = ()) -> MetaAnswer:
    given = Fields(fields, "", ("features", "labels", "problem"))
    given.require("features", "labels")
    features, labels, problem = fields["features"], fields["labels"], read_problem(given)
    return {
        "meta": compute_meta(features, labels, problem=problem),
        "meta_pca": compute_meta_pca(features, labels, problem=problem),
        "meta_version": META_VERSION,
        "warnings": [warning.to_dict() for warning in warnings],
    }


def compare_tasks(database: Database, fields: Mapping[str, Any]) -> SimilarityAnswer:
    return answer_similarity(load_prior(database), fields)


def known_algorithms(database: Database) -> list[Algorithm]:
    return list_algorithms(load_prior(database))
