"""The calls of the service, with the library's arguments, results and exceptions."""

import os
import uuid
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from stackweights.client.connection import Connection
from stackweights.client.encoding import JSON, NPZ, encode_json, encode_npz, name_listed_models
from stackweights.client.jobs import Job, Progress
from stackweights.client.resources import Aliases, Combiners, Record, SimilarityModels, Tasks
from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Expected, Floats
from stackweights.core.errors import InputError, StackweightsError
from stackweights.core.fields import Fields, as_list
from stackweights.fitting.evaluating import Evaluation, listed_combiners
from stackweights.fitting.options import FIELD_NAMES, takes_fit_options
from stackweights.fitting.result import FitResult
from stackweights.inputs.by_model import read_model_names
from stackweights.inputs.row_fields import check_indexes_agree
from stackweights.metrics.users.declaration import Metric


class Client:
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
        labels: Any,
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
    def submit(self, scores: Any, labels: Any, **options: Any) -> Job:
        """Queue a fit and return at once. Bad input is refused here, not later."""
        return self.job(self._post_fit(scores, labels, options, {"Prefer": "respond-async"})["id"])

    def job(self, id: str) -> Job:
        """The job with this id, perhaps submitted by another process."""
        return Job(self._connection, id)

    def predict(
        self,
        combiner: Combiner | str,
        scores: Any,
        *,
        threshold: float | None = None,
        layout: str | None = None,
        missing: str | None = None,
    ) -> NDArray[Any]:
        """The labels or numbers, from a combiner or the stored one with this id or reference."""
        answer = self._predict(
            combiner, scores, threshold=threshold, layout=layout, missing=missing
        )
        return _labels_of(answer) if "labels" in answer else _floats(answer["predictions"])

    def predict_proba(
        self,
        combiner: Combiner | str,
        scores: Any,
        *,
        layout: str | None = None,
        missing: str | None = None,
    ) -> Floats:
        """[n, N] probabilities, in the order of the combiner's classes."""
        return _probabilities_of(self._predict(combiner, scores, layout=layout, missing=missing))

    def predict_with_proba(
        self,
        combiner: Combiner | str,
        scores: Any,
        *,
        threshold: float | None = None,
        layout: str | None = None,
        missing: str | None = None,
    ) -> tuple[NDArray[Any], Floats]:
        """The labels and the probabilities, from one request."""
        answer = self._predict(
            combiner, scores, threshold=threshold, layout=layout, missing=missing
        )
        probabilities = _probabilities_of(answer)
        return _labels_of(answer), probabilities

    def evaluate(self, combiners: Any, scores: Any, labels: Any, **options: Any) -> Evaluation:
        """As `stackweights.evaluate`, where text is a stored combiner's id or reference."""
        listed = listed_combiners(combiners)
        fields = {"scores": scores, "labels": labels, **options}
        check_indexes_agree(fields)
        _refuse_code(options.get("metric"))
        fields["scores"] = self._by_name_if_listed(scores, listed[0], options.get("layout"))
        fields["combiners"] = [_document_of(one) for one in listed]
        return cast(Evaluation, self._compute("/evaluate", fields))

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

    def _predict(self, combiner: Combiner | str, scores: Any, **options: Any) -> Any:
        check_indexes_agree({"scores": scores})
        scores = self._by_name_if_listed(scores, combiner, options.get("layout"))
        fields = {"combiner": _document_of(combiner), "scores": scores, **options}
        answer = self._compute("/predict", fields)
        for notice in answer.get("warnings", ()):
            warnings.warn(f"{notice['message']} [{notice['code']}]", UserWarning, stacklevel=3)
        return answer

    def _by_name_if_listed(self, scores: Any, combiner: object, layout: str | None) -> Any:
        if not _starts_with_array(scores):
            return scores
        if isinstance(combiner, str):
            known = self.combiners.get(combiner).combiner
        else:
            known = Combiner.from_dict(_document_of(combiner))
        return name_listed_models(scores, layout, Expected((), 0, known.models))

    def _compute(self, path: str, fields: Mapping[str, Any], binary: bool = True) -> Any:
        """A POST that changes nothing, and so may be repeated."""
        headers, body = (NPZ, encode_npz(fields)) if binary else (JSON, encode_json(fields))
        return self._connection.ask("POST", path, repeatable=True, headers=headers, body=body)

    def _post_fit(
        self, scores: Any, labels: Any, options: Mapping[str, Any], headers: Mapping[str, str]
    ) -> Any:
        given = {"scores": scores, "labels": labels, **options}
        fields = Fields(given, "", FIELD_NAMES)
        fields.require("scores", "labels")
        check_indexes_agree(given)
        _refuse_code(given.get("metric"))
        if _starts_with_array(scores) and hasattr(labels, "__len__"):
            models = read_model_names(fields) if "models" in fields else None
            expected = Expected((), 0, models, len(labels))
            given["scores"] = name_listed_models(scores, given.get("layout"), expected)
        if given.get("related") is not None:
            given["related"] = [_document_of(one) for one in as_list(given["related"])]
        headers = {**NPZ, **headers}
        # With the key, a repeated request gets the first one's answer and stores nothing more.
        # The service keeps that answer, so a fit that is to leave nothing behind goes without.
        if "Prefer" in headers or fields.flag("store", True):
            headers["Idempotency-Key"] = uuid.uuid4().hex
        return self._connection.ask(
            "POST", "/fit-weights", repeatable=True, headers=headers, body=encode_npz(given)
        )


def _starts_with_array(scores: Any) -> bool:
    if not isinstance(scores, list | tuple):
        return False
    return hasattr(next((part for part in scores if part is not None), None), "shape")


def _refuse_code(metric: object) -> None:
    if isinstance(metric, Metric) or callable(metric):
        raise InputError(
            "invalid_value",
            "«metric» is a function, and no code is sent to a service. Name a metric, or work in "
            "the library and upload the combiner.",
            "metric",
        )


def _document_of(combiner: Any) -> Any:
    combiner = combiner.combiner if isinstance(combiner, FitResult) else combiner
    return combiner.to_dict() if isinstance(combiner, Combiner) else combiner


def _labels_of(answer: Record) -> NDArray[Any]:
    is_mixed = len(set(map(type, answer["classes"]))) > 1 and np.ndim(answer["labels"][0]) == 0
    return np.array(answer["labels"], dtype=object if is_mixed else None)


def _probabilities_of(answer: Record) -> Floats:
    if "probabilities" not in answer:
        message = "This combiner predicts numbers, and gives no probabilities. Use predict."
        raise InputError("wrong_problem", message, "combiner")
    return _floats(answer["probabilities"])


def _floats(values: object) -> Floats:
    return np.array(values, dtype=np.float64)
