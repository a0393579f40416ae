"""Numbers and names as the pages print them."""

import json
import math

from stackweights.metrics.metric import METRICS

ABSENT = "–"
METRIC_NAMES = {kind.name: kind.title for kind in METRICS}
# Each verdict's tone, and its few words in a list.
VERDICTS = {
    "better": ("good", "Better"),
    "no_better_than_equal": ("unsure", "No better than equal weights"),
    "calibration_only": ("unsure", "Calibration only"),
    "no_better_than_best_single": ("unsure", "No better than one model"),
    "worse_than_best_single": ("bad", "Worse than one model"),
    "no_better_than_base_rate": ("bad", "No signal"),
    "not_evaluated": ("neutral", "Not evaluated"),
}
_MOST_DECIMALS = 12


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def number(value: float | None, decimals: int = 4) -> str:
    """With a true minus sign, and never a negative zero."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{value:z,.{decimals}f}".replace("-", "−")


def decimals_for(size: float | None) -> int:
    """Enough to tell scores of this size apart, whether they are losses, prices or doses."""
    if not size or not math.isfinite(size):
        return 4
    power = math.floor(math.log10(abs(size)))
    return min(_MOST_DECIMALS, 2 - power) if power < -2 else max(0, min(4, 4 - power))


def score(value: float | None) -> str:
    return number(value, decimals_for(value))


def signed(value: float | None, decimals: int = 4) -> str:
    is_positive = value is not None and round(value, decimals) > 0
    return "+" * is_positive + number(value, decimals)


def share(value: float) -> str:
    """A percentage that reads 0% only when it is."""
    if value == 0:
        return "0%"
    return "<0.1%" if value < 0.0005 else f"{value:.1%}"


def counted(count: float, singular: str, plural: str | None = None) -> str:
    return f"{count:,.0f} {singular if count == 1 else plural or singular + 's'}"


def text(value: object) -> str:
    """A class or an option: texts as they are, anything else as in JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value % 1:
        return f"{value:.4g}"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " + ".join(value)
    written = json.dumps(value, ensure_ascii=False)
    return written if len(written) <= 120 else f"{written[:120]}…"
