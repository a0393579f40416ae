import subprocess
import sys

import stackweights
from support.simulated import simulate

NAMES = ["<script>", "$x^2$", "a\x1b[2J"]
RESULT = stackweights.fit(*simulate(100, 3, 2), models=NAMES, method="equal")


def test_a_result_saves_and_loads_whole_or_as_its_combiner(tmp_path):
    RESULT.save(tmp_path / "fit.json")
    assert stackweights.FitResult.load(tmp_path / "fit.json") == RESULT
    assert stackweights.Combiner.load(tmp_path / "fit.json") == RESULT.combiner


def test_a_result_prints_its_verdict_first_and_names_stay_text():
    text, html = str(RESULT), RESULT._repr_html_()
    assert text.splitlines()[0] == RESULT.report["verdict"]["message"]
    assert f"{RESULT.report['held_out']['combiner']['log_loss']:.4f}" in text
    assert "\x1b" not in text
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_every_public_name_exists():
    assert all(callable(getattr(stackweights, name)) for name in stackweights.__all__)


def test_a_default_fit_loads_no_server_database_or_compiler():
    program = (
        "import sys, stackweights; stackweights.fit([[.1], [.9]], [0, 1]);"
        "print({'fastapi', 'sqlalchemy', 'cvxpy', 'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
