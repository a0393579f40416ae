"""What the prior answers. These are plain dicts to callers, and schemas in OpenAPI."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict


class SimilarityUsed(TypedDict):
    name: str
    version: Annotated[
        int | None, Field(description="Of the similarity model; null for `uniform`.")
    ]


class AlgorithmOrdering(TypedDict):
    better: str
    worse: str
    reliability: Annotated[
        float, Field(description="Q: the weighted share of wins, less that of losses.")
    ]
    margin: Annotated[float | None, Field(description="The expected lead of `better`.")]
    metric: Annotated[str | None, Field(description="That of `margin`.")]
    tasks: Annotated[int, Field(description="How many tasks compare the two.")]
    effective_tasks: Annotated[
        float, Field(description="How many equally weighted tasks they are worth.")
    ]


class Neighbour(TypedDict):
    task: str
    similarity: float


class PriorReport(TypedDict):
    """What a fit drew from history."""

    similarity: SimilarityUsed
    state: Annotated[str, Field(description="A digest of the corpus and the similarity model.")]
    orderings: Annotated[list[AlgorithmOrdering], Field(description="The most reliable first.")]
    neighbours: Annotated[
        list[Neighbour], Field(description="The most similar tasks; none for `uniform`.")
    ]
