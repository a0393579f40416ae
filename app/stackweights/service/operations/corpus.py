"""Listing and changing the corpus's tasks, and training on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stackweights.core.errors import Notice, show
from stackweights.core.fields import Fields
from stackweights.prior import Task
from stackweights.prior.similarity.model import LARGEST_SEED, SimilarityModel, train_similarity
from stackweights.prior.task_fields import parse_task
from stackweights.service.storage import corpus_tasks
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.learned import learned_tasks


@dataclass(frozen=True)
class Saved:
    task: Task
    warnings: list[Notice]
    is_new: bool


@dataclass(frozen=True)
class Training:
    activate: bool
    seed: int


def list_tasks(database: Database, family: str | None, domain: str | None) -> list[Task]:
    """By name, with the learned fits whose names are free. None stands for any."""
    prior = load_prior(database)
    taken = {task.name for task in prior.tasks}
    learned = learned_tasks(database, family) if domain is None else []
    tasks = prior.select(family, domain) + [task for task in learned if task.name not in taken]
    return sorted(tasks, key=lambda task: task.name)


def add_task(database: Database, fields: Mapping[str, Any]) -> Saved:
    task, warnings = parse_task(fields)
    corpus_tasks.add_task(database, task)
    return Saved(task, warnings, is_new=True)


def put_task(database: Database, name: str, fields: Mapping[str, Any]) -> Saved:
    given = Fields(fields, "")
    if given.text("name", name).strip() != name.strip():
        given.refuse("name", f"The path names {show(name)}. Make them agree, or leave it out.")
    task, warnings = parse_task({**fields, "name": name})
    return Saved(task, warnings, is_new=not corpus_tasks.put_task(database, task))


def read_training(fields: Mapping[str, Any]) -> Training:
    given = Fields(fields, "", ("activate", "seed"))
    return Training(given.flag("activate", False), given.integer("seed", 0, maximum=LARGEST_SEED))


def train_model(database: Database, seed: int) -> SimilarityModel:
    """Stores nothing, so that a caller who has gone leaves no version behind."""
    return train_similarity(load_prior(database).tasks, seed)
