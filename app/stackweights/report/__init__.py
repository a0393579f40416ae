"""The HTML report: one file, with no script and nothing to fetch."""

from stackweights.report.page import render_report

__all__ = ["render_report"]
