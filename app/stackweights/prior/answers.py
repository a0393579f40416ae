"""What the prior answers. These are plain dicts to callers, and schemas in OpenAPI."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from stackweights.core.errors import Notice
from stackweights.core.validation import Documented

Warnings = Annotated[list[dict[str, str]], Documented(lambda: list[Notice])]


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


class _Findings(TypedDict):
    similarity: SimilarityUsed
    state: Annotated[str, Field(description="A digest of the corpus and the similarity model.")]
    orderings: Annotated[list[AlgorithmOrdering], Field(description="The most reliable first.")]
    neighbours: Annotated[
        list[Neighbour], Field(description="The most similar tasks; none for `uniform`.")
    ]


WhyUnused = Literal["rows_disagree", "no_shared_models", "other_target", "rows_seen_in_fit"]


class LenderEntry(TypedDict):
    combiner: Annotated[str, Field(description="Its reference, its id or its place in `related`.")]
    shared_models: list[str]
    trust: Annotated[float, Field(description="Its share in the new combiner.")]
    unused: WhyUnused | None


class LoanGain(TypedDict):
    """A loss on held-out rows, each mixed by the trust that the other rows give."""

    metric: str
    without_loan: float
    with_loan: float


class Borrowing(TypedDict):
    lenders: list[LenderEntry]
    trust: Annotated[float, Field(description="Their share in all; the rest is the fit's own.")]
    gain: LoanGain | None
    held_out: Annotated[
        Literal["without_loan"],
        Field(description="The report's held-out scores are those of the fit's own share alone."),
    ]


class PriorReport(_Findings):
    """What a fit drew from history."""

    learned_fits: NotRequired[
        Annotated[list[str], Field(description="Those that counted in the orderings.")]
    ]
    borrowed: NotRequired[Borrowing]


class Triple(TypedDict):
    order: list[str]
    reliability: Annotated[
        float | None, Field(description="The weighted share of tasks with that order.")
    ]
    tasks: int


class SoiAnswer(_Findings):
    ranking: Annotated[list[str], Field(description="The best first, with no cycles.")]
    try_next: Annotated[
        list[str],
        Field(description="The untried algorithms, the likeliest to beat the best so far first."),
    ]
    chances: Annotated[
        dict[str, float], Field(description="Those chances, where history can tell them.")
    ]
    triples: list[Triple]
    algorithms: Annotated[
        dict[str, str | None], Field(description="What each given name was taken for.")
    ]
    warnings: Warnings


class Algorithm(TypedDict):
    name: str
    aliases: list[str]
    variant_of: Annotated[
        str | None, Field(description="The built-in algorithm that its results count for.")
    ]
    tasks: int


class SimilarityAnswer(TypedDict):
    score: Annotated[float, Field(description="From 0 to 1. Compare within one similarity only.")]
    similarity: SimilarityUsed
    warnings: Warnings


class MetaAnswer(TypedDict):
    meta: Annotated[dict[str, float], Field(description="Those that the table defines.")]
    meta_pca: Annotated[dict[str, float], Field(description="Of the PCA-reduced copy.")]
    meta_version: int
    warnings: Warnings


class MlpuTraining(TypedDict):
    positive_pairs: int
    unlabelled_pairs: int
    status: str
    objective: float
    gap: float
    iterations: int


class MlpuSummary(MlpuTraining):
    gamma: Annotated[list[float], Field(description="The weight of each axis in the distance.")]
    mu: float


class ForestSummary(TypedDict):
    trees: int
    nodes: int


class ModelSummary(TypedDict):
    tasks: Annotated[int, Field(description="How many classification tasks it was trained on.")]
    regression_tasks: int
    seed: int
    meta_version: int
    similarities: Annotated[list[str], Field(description="`uniform` stands in for others.")]
    meta_features: Annotated[list[str], Field(description="Those that varied among the tasks.")]
    taught_by: Annotated[
        Literal["results", "domains"], Field(description="With `domains`, `mlpu` is `mlpu_paper`.")
    ]
    mlpu: MlpuSummary | None
    forest: ForestSummary | None
    warnings: Warnings


class SimilarityVersion(ModelSummary):
    version: int
    active: bool
    created_at: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
