"""A fit in a few lines and two tables, for a terminal or a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import Notice, Wording, quoted
from stackweights.evaluation.report import Report
from stackweights.evaluation.verdict import verdict_in
from stackweights.problems.choosing import problem_named
from stackweights.problems.problem import Problem

Table = list[list[str]]  # the first row is the header

_MOST_MODELS = 20
_PREDICTORS = {
    "combiner": "combiner",
    "best_single": "best single model",
    "best_calibrated": "the same, calibrated",
    "equal": "equal weights",
}


@dataclass(frozen=True)
class Summary:
    verdict: str
    description: str
    tables: list[Table]
    warnings: list[str]

    def to_text(self) -> str:
        blocks = [[self.verdict, self.description], *map(_aligned, self.tables), self.warnings]
        return "\n\n".join("\n".join(map(_printable, lines)) for lines in blocks if lines)

    def to_html(self) -> str:
        heading = (
            f"<p><strong>{_as_html(self.verdict)}</strong><br>{_as_html(self.description)}</p>"
        )
        warnings = "".join(f"<p>{_as_html(warning)}</p>" for warning in self.warnings)
        body = heading + "".join(map(_html_table, self.tables)) + warnings
        # These classes keep a notebook from typesetting names such as $x^2$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def summarise(
    combiner: Combiner, report: Report, warnings: Sequence[Notice], wording: Wording = quoted
) -> Summary:
    if "importance" not in report:  # a combiner that was uploaded without its report
        return Summary(report["verdict"]["message"], repr(combiner), [], [])
    tables = [_model_table(report)]
    if held_out := report["held_out"]:
        tables.append(_held_out_table(held_out, report["metric"], problem_named(combiner.problem)))
    return Summary(
        verdict_in(report["verdict"], wording),
        f"Method {combiner.method.get('name')} uses {len(combiner.required_models)} of "
        f"{len(combiner.models)} models, fitted on {report['rows']:,} rows.",
        tables,
        [f"Warning: {notice.worded(wording)}" for notice in warnings],
    )


def _model_table(report: Report) -> Table:
    ranked = sorted(report["importance"].items(), key=lambda item: -item[1])
    table = [["model", "importance", f"{report['metric']} alone", "lost without it", "unused"]]
    for name, share in ranked[:_MOST_MODELS]:
        model = report["models"][name]
        lost = "" if model["loss_without"] is None else f"{model['loss_without']:.4f}"
        score = "" if model["score"] is None else f"{model['score']:.4f}"
        reason = model["unused"]["reason"].replace("_", " ") if model["unused"] else ""
        table.append([name, f"{share:.3f}", score, lost, reason])
    if rest := ranked[_MOST_MODELS:]:
        table.append([f"{len(rest)} more", f"{sum(share for _, share in rest):.3f}", "", "", ""])
    filled = [any(row[column] for row in table[1:]) for column in range(len(table[0]))]
    return [[cell for cell, keep in zip(row, filled, strict=True) if keep] for row in table]


def _held_out_table(
    held_out: Mapping[str, Mapping[str, float]], chosen: str, problem: Problem
) -> Table:
    wanted = dict.fromkeys([chosen, *problem.headline_metrics])
    metrics = [name for name in wanted if name in held_out["combiner"]]
    titles = _PREDICTORS | {"base_rate": problem.base_rate_title.removeprefix("the ")}
    rows = [
        [title, *(f"{held_out[name][metric]:.4f}" for metric in metrics)]
        for name, title in titles.items()
        if name in held_out
    ]
    return [["held out", *metrics], *rows]


def _aligned(table: Table) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in table
    ]


def _printable(line: str) -> str:
    """Keep control characters in names from steering the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _as_html(text: str) -> str:
    return escape(_printable(text))


def _html_table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{_as_html(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in table[1:])
    return f"<table><thead>{row(table[0], 'th')}</thead><tbody>{body}</tbody></table>"
