"""Find the examples in a Markdown page and run them as a reader would, top to bottom.

Fenced python, shell and R blocks run. A comment on the line before a fence changes that:

    <!-- not run: reason -->    the block is left alone
    <!-- fails: reason -->      the block must fail

A fenced block inside an HTML comment runs too, so a page can make its input files out of sight.
"""

import os
import re
import shlex
import signal
import subprocess
import textwrap
from dataclasses import dataclass

LANGUAGES = {
    **dict.fromkeys(("python", "py"), "python"),
    **dict.fromkeys(("sh", "bash", "shell"), "shell"),
    "r": "r",
}
SERVICE = re.compile(r"(?:localhost|127\.0\.0\.1):8000\b")

_BLOCK = re.compile(
    r"(?:<!--\s*(?P<mark>not run|fails)\b(?:(?!-->).)*-->\s*?\n)?"
    r"^[ \t]*(?P<fence>`{3,})(?P<language>\w*)[^\n]*\n(?P<code>.*?)^[ \t]*(?P=fence)[ \t]*$",
    re.MULTILINE | re.DOTALL,
)
_ADDRESS = re.compile(r"\b(?!sqlite)[a-z][\w+]*://(?:[^\s/@]*@)?([^\s/\"'?)]+)")
_CURL_STATUS = "curl got status "
_SECONDS = 300


@dataclass(frozen=True)
class Example:
    line: int
    language: str
    code: str
    mark: str | None


class ExampleError(Exception):
    """An example did not do what its page says."""


def find_examples(page):
    return [
        Example(
            page.count("\n", 0, block.start("code")) + 1,
            LANGUAGES[block["language"].lower()],
            textwrap.dedent(block["code"]),
            block["mark"],
        )
        for block in _BLOCK.finditer(page)
        if block["language"].lower() in LANGUAGES
    ]


class Reader:
    """One page's Python namespace, shell and R session, all in the current folder.

    `state` is a folder for what carries over between blocks. `service()` gives a server's URL.
    """

    def __init__(self, name, state, service):
        self.name, self.state, self.service = name, state, service
        self.namespace = {"__name__": "__main__"}
        # Reports each status without changing what curl does or prints.
        (state / ".curlrc").write_text(
            f'write-out = "%{{stderr}}{_CURL_STATUS}%{{http_code}}\\n"\n'
        )

    def follow(self, page):
        """Run the page's examples, and count them."""
        examples = [example for example in find_examples(page) if example.mark != "not run"]
        for example in examples:
            self._follow(example)
        return len(examples)

    def _follow(self, example):
        place = f"{self.name}, line {example.line}"
        for address in _ADDRESS.findall(example.code):
            if not SERVICE.fullmatch(address):
                raise ExampleError(f"{place} would contact {address}. Mark it as not run.")
        code = SERVICE.sub(lambda _: self.service().removeprefix("http://"), example.code)
        try:
            getattr(self, f"_run_{example.language}")(code, example.line)
        except Exception as error:
            if example.mark != "fails":
                raise ExampleError(f"{place}: {error}") from error
        else:
            if example.mark == "fails":
                raise ExampleError(f"{place} is marked as failing, but it works.")

    def _run_python(self, code, line):
        exec(compile("\n" * (line - 1) + code, self.name, "exec"), self.namespace)

    def _run_shell(self, code, line):
        saved = shlex.quote(str(self.state / "shell"))
        save = f'{{ export -p; declare -f; printf "cd %q\\n" "$PWD"; }} > {saved}'
        script = f"touch {saved}; . {saved}; set -ae -o pipefail\n{code}\n{save}"
        errors = self._run(["bash", "-c", script])
        if any(int(status) >= 400 for status in re.findall(rf"{_CURL_STATUS}(\d+)", errors)):
            raise ExampleError(errors)

    def _run_r(self, code, line):
        saved = f'"{self.state / "session.RData"}"'
        script = self.state / "example.R"
        script.write_text(
            f"if (file.exists({saved})) {{ load({saved}); "
            "for (.name in rev(.attached)) library(.name, character.only = TRUE) }\n"
            f"{code}\n.attached <- .packages(); save.image({saved})\n"
        )
        self._run(["Rscript", "--vanilla", str(script)])

    def _run(self, command):
        """Everything that the command printed. Raises if it fails or hangs."""
        with subprocess.Popen(
            command,
            env={**os.environ, "CURL_HOME": str(self.state)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output = process.communicate(timeout=_SECONDS)[0]
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        print(output)
        if process.returncode:
            raise ExampleError(f"exit status {process.returncode}\n{output[-3000:]}")
        return output
