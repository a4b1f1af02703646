"""The report of `make gpu-check`: a text file that says what ran and how it ended, and names nobody."""

import getpass
import re
import shlex
import socket
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

KEPT_LINES = 200
"""Of each step's output, the report keeps this many lines from the end."""


def redact(text: str, project: Path) -> str:
    """Remove the project's and the home folder's paths, user and host names, web and IP addresses and cards' ids."""
    text = re.sub(r"\b[a-z+]+://\S+", "<address>", text)
    for folder, label in ((project, "<project>"), (Path.home(), "~")):
        if folder != folder.parent:
            text = text.replace(str(folder), label)
    text = re.sub(r"\b(GPU|MIG)-[0-9a-f-]{36}\b", "<card>", text)
    text = re.sub(r"(?<=host=')[^']+|(?<![\w.=-])\d{1,3}(\.\d{1,3}){3}:\d+", "<address>", text)
    # Only where they stand as names: a Jetson's user is often called nvidia, and its host ubuntu.
    user, host = re.escape(getpass.getuser()), re.escape(socket.gethostname())
    text = re.sub(rf"(?:(?<=/)|(?<=pytest-of-))(?<!-packages/){user}(?=/)|\b{user}(?=@)", "<user>", text)
    return re.sub(rf"(?<![\w/-]){host}(?![\w/-])", "<host>", text)


class Report:
    """Runs steps, and rewrites the file before and after each, so that an interrupted check leaves one too."""

    def __init__(self, path: Path, project: Path, machine: dict[str, str]) -> None:
        self._path, self._project, self._machine = path, project, machine
        self.results: dict[str, str] = {}
        self._outputs: dict[str, str] = {}

    def passed(self, name: str) -> bool:
        return self.results[name].startswith("passed")

    def run(self, name: str, command: Sequence[object], needs: Sequence[str] = ()) -> None:
        """Run `command` and show its output, unless one of the steps that it `needs` did not pass."""
        if failed := [step for step in needs if not self.passed(step)]:
            self._record(name, f"not run, because '{failed[0]}' did not pass")
            return
        print(f"\n== {name}", flush=True)
        self._record(name, "did not finish")
        words, began = [str(word) for word in command], time.monotonic()
        lines: deque[str] = deque(maxlen=KEPT_LINES)
        result = "did not finish"
        try:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(words, cwd=self._project, errors="replace", **pipes) as process:
                for line in process.stdout:
                    print(line, end="", flush=True)
                    lines.append(line)
            result = f"FAILED with status {process.returncode}" if process.returncode else "passed"
        except OSError as error:
            result = f"FAILED to start ({error})"
        finally:
            self._outputs[name] = f"$ {shlex.join(words)}\n{''.join(lines)}"
            self._record(name, f"{result}, after {time.monotonic() - began:.0f} s")

    def summary(self) -> str:
        return "\n".join(f"{name}: {result}" for name, result in self.results.items())

    def _record(self, name: str, result: str) -> None:
        self.results[name] = result
        parts = ["\n".join(f"{key}: {value}" for key, value in self._machine.items()), self.summary()]
        parts += [f"== {step}\n{output.rstrip()}" for step, output in self._outputs.items()]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(redact("\n\n".join(parts), self._project) + "\n", encoding="utf-8")
