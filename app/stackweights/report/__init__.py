"""The HTML report, which is one file with no script and nothing to fetch, and the root page."""

from stackweights.report.markup import Page
from stackweights.report.pages import Answer, home_page, report_page

__all__ = ["Page", "home_page", "render_report", "report_page"]


def render_report(result: Answer) -> str:
    """The report as a file's content."""
    return report_page(result, served=False).html
