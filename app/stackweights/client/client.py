"""The calls of the service, with the library's arguments, results and exceptions."""

import os
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from stackweights.client.applying import Applying
from stackweights.client.connection import Connection
from stackweights.client.encoding import (
    NPZ,
    document_of,
    encode_npz,
    name_listed_models,
    refuse_code,
    starts_with_array,
)
from stackweights.client.jobs import Job, Progress
from stackweights.client.resources import Aliases, Combiners, Record, SimilarityModels, Tasks
from stackweights.core.dataset import Expected
from stackweights.core.errors import StackweightsError
from stackweights.core.fields import Fields, as_list
from stackweights.fitting.options import FIELD_NAMES, takes_fit_options
from stackweights.fitting.result import FitResult
from stackweights.inputs.by_model import read_model_names
from stackweights.inputs.labels import ordered_categories
from stackweights.inputs.row_fields import check_indexes_agree


class Client(Applying):
    """A Stackweights service. Threads may share one client.

    `api_key` defaults to `STACKWEIGHTS_API_KEY`. `timeout` is the longest wait for an answer, in
    seconds, or None. A request is sent up to `retries` more times, where that is safe.
    """

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        timeout: float | None = 900.0,
        retries: int = 3,
    ) -> None:
        options = Fields({"timeout": timeout, "retries": retries}, "")
        self._connection = Connection(
            url,
            os.environ.get("STACKWEIGHTS_API_KEY") if api_key is None else api_key,
            options.number("timeout", None, above=0, maximum=1e9),
            options.integer("retries", 0, maximum=1_000),
        )
        self.combiners = Combiners(self._connection)
        self.aliases = Aliases(self._connection)
        self.tasks = Tasks(self._connection)
        self.similarity_models = SimilarityModels(self._connection)

    @takes_fit_options
    def fit(
        self,
        scores: Any,
        labels: Any = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> FitResult:
        """As `stackweights.fit`. With `progress(share, stage)`, the fit runs as a job.

        With `return_held_out` it cannot, since a job's answer is stored: `progress` is not called.
        """
        if progress is None or options.get("return_held_out"):
            return FitResult.from_dict(self._post_fit(scores, labels, options, {}))
        job = self.submit(scores, labels, **options)
        try:
            return job.wait(progress=progress)
        except StackweightsError as error:
            error.add_note(f"The fit was job {job.id}: see client.job({job.id!r}).")
            raise
        except BaseException:
            # Ctrl-C, or an error in `progress`. The caller has no handle to cancel the job with.
            with suppress(StackweightsError):
                job.cancel()
            raise

    @takes_fit_options
    def submit(self, scores: Any, labels: Any = None, **options: Any) -> Job:
        """Queue a fit and return at once. Bad input is refused here, not later."""
        return self.job(self._post_fit(scores, labels, options, {"Prefer": "respond-async"})["id"])

    def job(self, id: str) -> Job:
        """The job with this id, perhaps submitted by another process."""
        return Job(self._connection, id)

    def soi(
        self,
        meta: Any = None,
        algorithms: Sequence[str] | None = None,
        *,
        features: Any = None,
        labels: Any = None,
        problem: str | None = None,
        observed: Mapping[str, float | None] | str | None = None,
        similarity: str = "mlpu",
        exclude: Sequence[str] = (),
        family: str | None = None,
        domain: str | None = None,
        learned: bool | None = None,
        metric: str | None = None,
        triples: Sequence[Sequence[str]] | None = None,
    ) -> Record:
        """As `stackweights.soi`, from the service's corpus."""
        fields = {"meta": meta, "features": features, "labels": labels, "algorithms": algorithms}
        fields |= {"similarity": similarity, "exclude": exclude, "metric": metric}
        fields |= {"triples": triples, "problem": problem, "observed": observed}
        fields |= {"family": family, "domain": domain, "learned": learned}
        # Only a table is worth the binary form, which the service reads in another process.
        return dict(self._compute("/soi", fields, binary=features is not None))

    def meta_features(
        self, features: Any, labels: Any, *, problem: str | None = None
    ) -> dict[str, float]:
        """As `stackweights.meta_features`, by the service's version of the extractor."""
        fields = {"features": features, "labels": labels, "problem": problem}
        answer = self._compute("/meta-features", fields)
        return dict(answer["meta"])

    def similarity(self, a: Any, b: Any, *, similarity: str = "mlpu") -> Record:
        """How alike two tasks are, given their meta-features."""
        fields = {"a": a, "b": b, "similarity": similarity}
        return dict(self._compute("/similarity", fields, binary=False))

    def algorithms(self) -> list[Record]:
        """The algorithms that the service knows, with their aliases and counts of tasks."""
        return list(self._connection.ask("GET", "/algorithms")["items"])

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def _post_fit(
        self, scores: Any, labels: Any, options: Mapping[str, Any], headers: Mapping[str, str]
    ) -> Any:
        given = {"scores": scores, "labels": labels, **options}
        fields = Fields(given, "", FIELD_NAMES)
        fields.require("scores")
        check_indexes_agree(given)
        refuse_code(given.get("metric"))
        if starts_with_array(scores) and hasattr(labels, "__len__"):
            models = read_model_names(fields) if "models" in fields else None
            expected = Expected((), 0, models, len(labels))
            given["scores"] = name_listed_models(scores, given.get("layout"), expected)
        if options.get("problem") == "ordinal" and "classes" not in fields:
            given["classes"] = ordered_categories(labels)
        if given.get("related") is not None:
            given["related"] = [document_of(one) for one in as_list(given["related"])]
        headers = {**NPZ, **headers}
        # With the key, a repeated request gets the first one's answer and stores nothing more.
        # The service keeps that answer, so a fit that is to leave nothing behind goes without.
        if "Prefer" in headers or fields.flag("store", True):
            headers["Idempotency-Key"] = uuid.uuid4().hex
        return self._connection.ask(
            "POST", "/fit-weights", repeatable=True, headers=headers, body=encode_npz(given)
        )
