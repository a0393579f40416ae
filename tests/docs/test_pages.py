import functools
import os
import sys
import sysconfig
from pathlib import Path

import pytest

from support.examples import ExampleError, Reader, find_examples

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def has_examples_to_run(page):
    return any(example.mark != "not run" for example in find_examples(page.read_text("utf-8")))


@pytest.fixture
def reader(tmp_path, monkeypatch, start_server):
    """A reader in an empty folder, with the commands on the path and a service on demand."""
    folder, state = tmp_path / "page", tmp_path / "state"
    folder.mkdir()
    state.mkdir()
    for name in [name for name in os.environ if name.startswith("STACKWEIGHTS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", f"sqlite:///{state / 'local.db'}")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    yield Reader("page", state, functools.cache(lambda: start_server().url))
    # Two pages may each export and import a module of the same name.
    for path in folder.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize("page", [*filter(has_examples_to_run, PAGES)], ids=lambda page: page.stem)
def test_examples_run(page, reader):
    reader.name = str(page)
    assert reader.follow(page.read_text("utf-8")) > 0


def test_a_pages_blocks_share_their_folder_and_their_variables(reader):
    page = """
<!-- setup
```python
word = "carried"
```
-->
```sh
NAME=shell
```
```r
library(jsonlite)
count <- 2
```
1. In a list:
   ```python
   open("python.txt", "w").write(word)
   ```
```bash
cp python.txt "$NAME.txt"
```
```r
write_json(list(readLines("shell.txt", warn = FALSE), count), "r.json", auto_unbox = TRUE)
```
<!-- not run: it would fail -->
```sh
false
```
```text
not code
```
"""
    assert reader.follow(page) == 6
    assert Path("r.json").read_text().strip() == '["carried",2]'


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("\n```python\n1 / 0\n```", "line 3: division by zero"),
        ("```sh\nfalse | cat\ntrue\n```", "exit status 1"),
        ("```r\nstop('broken')\n```", "broken"),
        ("```sh\ncurl -s http://localhost:8000/no-such-route\n```", "status 404"),
        ("<!-- fails: on purpose -->\n```sh\ntrue\n```", "but it works"),
        ("```sh\necho http://elsewhere.invalid/\n```", "would contact elsewhere.invalid"),
    ],
)
def test_a_broken_example_is_caught(reader, server, page, message):
    reader.service = lambda: server.url
    with pytest.raises(ExampleError, match=message):
        reader.follow(page)
