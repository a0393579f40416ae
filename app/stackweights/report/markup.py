"""Templates, and the content security policy that goes with them.

Charts are SVG placed in percentages, so they stretch to any width while their text keeps its
size, and no element needs a `style` attribute, which the policy forbids.
"""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from stackweights.report import wording
from stackweights.report.heat_maps import SHADES

_TEMPLATES = Environment(
    loader=PackageLoader("stackweights.report"),
    autoescape=select_autoescape(disabled_extensions=("css", "js"), default=True),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    shades=SHADES, metric_names=wording.METRIC_NAMES, verdicts=wording.VERDICTS
)
_TEMPLATES.filters.update(
    number=wording.number,
    signed=wording.signed,
    share=wording.share,
    counted=wording.counted,
    metric_name=wording.metric_name,
    text=wording.text,
)


@dataclass(frozen=True)
class Page:
    html: str
    policy: str  # its Content-Security-Policy


def render_page(template: str, script: str | None = None, **values: Any) -> Page:
    """A whole page, with its style and its `script` inside it."""
    policy = _security_policy(script)
    html = _TEMPLATES.get_template(template).render(
        style=_asset("style.css"), script=script and _asset(script), policy=policy, **values
    )
    return Page(html, policy)


def _security_policy(script: str | None) -> str:
    """Allow the page's own style and script, and nothing else."""
    rules = ["default-src 'none'", f"style-src {_fingerprint('style.css')}", "img-src data:"]
    if script:
        rules += [f"script-src {_fingerprint(script)}", "connect-src 'self'"]
    return "; ".join([*rules, "base-uri 'none'", "form-action 'none'"])


@cache
def _asset(name: str) -> Markup:
    return Markup(_TEMPLATES.get_template(name).render())


def _fingerprint(name: str) -> str:
    digest = hashlib.sha256(_asset(name).encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
