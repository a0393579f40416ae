"""The service's pages beside the report: the root, a name's, the prior's, and a dead end."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from stackweights.report import forms
from stackweights.report.markup import Page, render_page
from stackweights.report.measures import Measure
from stackweights.report.plots import LinePlot, Point
from stackweights.report.scales import Scale


class Version(Protocol):
    """What a name's page draws of a stored combiner."""

    @property
    def version(self) -> int | None: ...
    @property
    def metric(self) -> str | None: ...
    @property
    def score(self) -> float | None: ...
    @property
    def aliases(self) -> Sequence[str]: ...
    @property
    def created_at(self) -> datetime: ...


def home_page() -> Page:
    """The same for everyone: its script asks the service for the data."""
    return render_page("home.html", "./", "home", form=forms.fit_form(), roles=forms.COLUMN_ROLES)


def prior_page() -> Page:
    return render_page("prior.html", "./", "prior", form=forms.prior_form())


def name_page(
    name: str, versions: Sequence[Version], total: int, aliases: Sequence[object]
) -> Page:
    """`versions` are the newest of `total`, from the last back; `aliases` are as `GET /aliases`."""
    return render_page(
        "name.html",
        "../",
        "name",
        name=name,
        versions=versions,
        total=total,
        aliases=aliases,
        history=_score_history(versions),
        form=forms.comparison_form(),
    )


def missing_page(root: str, asked_for: str) -> Page:
    return render_page("missing.html", root, None, asked_for=asked_for)


def _score_history(versions: Sequence[Version]) -> LinePlot | None:
    """Of the versions that share the metric of the newest one with a score."""
    newest = next((one for one in versions if one.metric and one.score is not None), None)
    if newest is None:
        return None
    measure = Measure.named(str(newest.metric), newest.score)
    points = [
        Point(
            one.version,
            one.score,
            f"Version {one.version}, {one.created_at:%d %b %Y}: {measure.show(one.score)}",
            5 if one.aliases else 3.5,
            ", ".join(alias.partition("@")[2] for alias in one.aliases),
        )
        for one in reversed(versions)
        if one.version and one.metric == newest.metric and one.score is not None
    ]
    if len(points) < 2:
        return None
    days = dict.fromkeys(f"{one.created_at:%d %b %Y}" for one in (versions[-1], versions[0]))
    return LinePlot(
        points,
        Scale.covering((point.x for point in points), smallest_step=1),
        Scale.covering((point.y for point in points), 0.1**measure.decimals),
        f"Version ({' to '.join(days)})",
        f"Held-out {measure.title} ({measure.direction})",
    )
