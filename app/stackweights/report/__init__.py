"""The HTML pages. A fit's report is one file with no script and nothing to fetch."""

from stackweights.report.fit_report import Answer, report_page

__all__ = ["render_report"]


def render_report(result: Answer) -> str:
    """The report as a file's content."""
    return report_page(result).html
