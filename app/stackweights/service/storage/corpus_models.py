"""The versions of the similarity model."""

import json
from typing import Any, cast

import sqlalchemy as sa

from stackweights.core.errors import ConflictError, NotFoundError, show
from stackweights.prior.answers import SimilarityVersion
from stackweights.prior.meta.names import META_VERSION
from stackweights.prior.similarity.model import SimilarityModel
from stackweights.service.storage.corpus_tables import (
    changing_corpus,
    corpus_state,
    similarity_models,
)
from stackweights.service.storage.database import Database, current_time

_LISTING = sa.select(
    similarity_models.c.version,
    similarity_models.c.created_at,
    similarity_models.c.summary,
    sa.select(corpus_state.c.active_version).scalar_subquery().label("active_version"),
)
# What summaries of release 0.1.0 leave unsaid.
_BEFORE_TEACHING = {"taught_by": "domains", "regression_tasks": 0}


def insert_model(connection: sa.Connection, model: SimilarityModel) -> int:
    """Store the next version. The caller has counted the change, and so holds the lock."""
    version: int = 1 + (connection.scalar(sa.func.max(similarity_models.c.version)) or 0)
    row = {
        "version": version,
        "created_at": current_time(connection),
        "summary": json.dumps(model.summary()),
        "model": model.to_json(),
    }
    connection.execute(similarity_models.insert(), row)
    return version


def save_model(database: Database, model: SimilarityModel, activate: bool) -> SimilarityVersion:
    with changing_corpus(database) as connection:
        version = insert_model(connection, model)
        if activate:
            connection.execute(corpus_state.update().values(active_version=version))
        return _describe(connection, version)


def activate_model(database: Database, version: int) -> SimilarityVersion:
    with changing_corpus(database) as connection:
        described = _describe(connection, version)
        if described["meta_version"] != META_VERSION:
            raise ConflictError(
                "other_meta_version",
                f"Version {version} was trained on meta-features of version "
                f"{described['meta_version']}, not {META_VERSION}. Train a new one.",
                "version",
            )
        connection.execute(corpus_state.update().values(active_version=version))
        return _describe(connection, version)


def describe_model(database: Database, version: int) -> SimilarityVersion:
    with database.read() as connection:
        return _describe(connection, version)


def list_models(database: Database) -> list[SimilarityVersion]:
    """The newest first."""
    with database.read() as connection:
        rows = connection.execute(_LISTING.order_by(similarity_models.c.version.desc()))
        return [_summary(row) for row in rows]


def _describe(connection: sa.Connection, version: int) -> SimilarityVersion:
    wanted = similarity_models.c.version == version if 0 < version < 2**31 else sa.false()
    row = connection.execute(_LISTING.where(wanted)).first()
    if row is None:
        raise NotFoundError(
            "similarity_model_not_found",
            f"No similarity model has the version {show(version)}. GET /similarity-models and "
            "'corpus models' show those stored.",
            "version",
        )
    return _summary(row)


def _summary(row: "sa.Row[*tuple[Any, ...]]") -> SimilarityVersion:
    version = {
        "version": row.version,
        "active": row.version == row.active_version,
        "created_at": row.created_at.isoformat(),
    }
    return cast(SimilarityVersion, version | _BEFORE_TEACHING | json.loads(row.summary))
