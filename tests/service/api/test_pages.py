"""The routes of the pages and the exports. tests/pages opens the pages in a browser."""

import pytest

from stackweights import Combiner
from stackweights.exports import export_combiner
from support.pages import store_fit, unique
from support.simulated import simulate

AS_BROWSER = {"Accept": "text/html,*/*;q=0.8"}


def test_the_root_page_holds_no_data(server):
    before = server.client.get("/").text
    store_fit(server)
    assert server.client.get("/").text == before


def test_the_policy_allows_only_the_pages_own_code(server):
    name = unique("policy")
    report = f"/combiners/{store_fit(server, name=name)['id']}/report"
    for path in ("/", "/prior", f"/names/{name}", "/names/nothing", report):
        policy = server.client.get(path, headers=AS_BROWSER).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    for_a_program = server.client.get(report)
    assert "script" not in for_a_program.headers["content-security-policy"]
    assert "<script" not in for_a_program.text


def test_a_large_fit_is_written_out_in_another_process(server):
    scores, labels = (array.tolist() for array in simulate(6, 500, 2))
    answer = store_fit(server, scores=scores, labels=labels, models=None, evaluate=False)
    path = f"/combiners/{answer['id']}"
    assert len(server.client.get(path).content) > 64 * 1024
    assert "500 of 500" in server.client.get(f"{path}/report").text
    assert server.client.get(f"{path}/export").json() == answer["combiner"]


def test_an_export_can_be_made_to_take_gaps(server):
    answer = store_fit(server)
    path = f"/combiners/{answer['id']}/export?format=sql"
    plain, skipping = (server.client.get(path + more).content for more in ("", "&missing=skip"))
    assert plain != skipping == export_combiner(Combiner.from_dict(answer), "sql", "skip")


@pytest.mark.parametrize("path", ["report", "export?format=sql"])
def test_an_unknown_combiner(server, path):
    answer = server.client.get(f"/combiners/nothing/{path}")
    assert (answer.status_code, answer.json()["error"]["code"]) == (404, "combiner_not_found")


@pytest.mark.parametrize("path", ["/combiners/<b>/report", "/names/<b>"])
def test_a_browser_is_told_so_in_a_page(server, path):
    answer = server.client.get(path, headers=AS_BROWSER)
    assert answer.status_code == 404
    assert "<bdi>&lt;b&gt;</bdi>" in answer.text


def test_an_unknown_format(server):
    answer = server.client.get(f"/combiners/{store_fit(server)['id']}/export?format=pmml")
    assert (answer.status_code, answer.json()["error"]["field"]) == (422, "format")
    assert "onnx" in answer.json()["error"]["message"]
