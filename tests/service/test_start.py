"""A start waits for no library that only fits and readers of files need."""

import subprocess
import sys


def test_the_server_and_its_schemas_import_no_heavy_library():
    code = """
import sys
from stackweights.service.api import schemas, server
schemas.FitBody.model_json_schema()
print(*{"scipy", "sklearn", "numba", "pyarrow", "pandas"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
