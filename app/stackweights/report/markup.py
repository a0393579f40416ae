"""Templates, styles and scripts, and the content security policy that goes with them.

A page holds its style and its script, which the policy allows by their digests. Charts are SVG
placed in percentages, so they stretch to any width while their text keeps its size, and no
element needs a `style` attribute, which the policy forbids.
"""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from stackweights.report import wording
from stackweights.report.heat_maps import SHADES

_LOADER = PackageLoader("stackweights.report")
_TEMPLATES = Environment(
    loader=_LOADER,
    autoescape=select_autoescape(disabled_extensions=("css",), default=True),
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
    score=wording.score,
    signed=wording.signed,
    share=wording.share,
    counted=wording.counted,
    capital=wording.capital,
    text=wording.text,
)
_STYLES = ("theme", "page", "tables", "charts", "heat_maps", "report")
_STYLES_OF_TOOLS = ("forms", "files", "registry")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile("^export ", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    html: str
    policy: str  # its Content-Security-Policy


def render_page(template: str, root: str | None, script: str | None, **values: object) -> Page:
    """`root` is the way from the page to the service's root; a file has none."""
    style = _style(_STYLES + _STYLES_OF_TOOLS if script else _STYLES)
    code = _script(script) if script else None
    rules = ["default-src 'none'", f"style-src {_digest(style)}", "img-src data:"]
    if code:
        rules += [f"script-src {_digest(code)}", "connect-src 'self'"]
    policy = "; ".join([*rules, "base-uri 'none'", "form-action 'none'"])
    html = _TEMPLATES.get_template(template).render(
        style=style, script=code, policy=policy, root=root, **values
    )
    return Page(html, policy)


@cache
def _style(names: tuple[str, ...]) -> Markup:
    sheets = (_TEMPLATES.get_template(f"styles/{name}.css").render() for name in names)
    return Markup("\n".join(sheets))


@cache
def _script(name: str) -> Markup:
    """A module after all that it imports, as one. So their top-level names must differ."""
    modules: dict[str, str] = {}

    def add(module: str) -> None:
        source = _LOADER.get_source(_TEMPLATES, f"scripts/{module}.js")[0]
        for imported in _IMPORT.findall(source):
            add(imported)
        modules[module] = _EXPORT.sub("", _IMPORT.sub("", source))

    add(name)
    return Markup("\n".join(modules.values()))


def _digest(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
