"""The package keeps to the public interfaces of its dependencies, which outlive upgrades."""

import ast
import re
from pathlib import Path

import stackweights


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_uses(source):
    """Private names that are imported from a library, read from its modules, or given to Numba."""
    nodes = list(ast.walk(ast.parse(source)))
    foreign = {}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            if not path.startswith("stackweights"):
                foreign[alias.asname or alias.name.partition(".")[0]] = path
    dotted = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    plain = [path for path in dotted if re.fullmatch(r"[\w.]+", path)]
    paths = [*foreign.values(), *(path for path in plain if path.partition(".")[0] in foreign)]
    if any(path.startswith("numba") for path in foreign.values()):
        paths += [node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg]
        keys = (key for node in nodes if isinstance(node, ast.Dict) for key in node.keys)
        paths += [str(key.value) for key in keys if isinstance(key, ast.Constant)]
    # The standard library documents `os._exit`.
    return {path for path in paths if any(map(is_private, path.split(".")))} - {"os._exit"}


def test_private_uses_are_found():
    source = """
import numba, scipy.sparse._base
from sklearn.utils import _safe_indexing
numba.njit(**{"_nrt": False})(numba._helper)
"""
    expected = {"scipy.sparse._base", "sklearn.utils._safe_indexing", "_nrt", "numba._helper"}
    assert private_uses(source) == expected


def test_the_package_has_none():
    files = Path(stackweights.__file__).parent.rglob("*.py")
    assert not {file.name: uses for file in files if (uses := private_uses(file.read_text()))}
