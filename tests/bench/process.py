"""Starts and times whole processes, with no shell between."""

import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# Does the work once, and returns the seconds that count.
Trial = Callable[[], float]

# Python encodes the environment anew for each process, so only what a command needs is passed on.
_INHERITED = re.compile(r"PATH|HOME|TMPDIR|(LD|DYLD|MILANE)_.*")


class WrongResultError(Exception):
    """A command failed, or what it made is wrong, so its time means nothing."""


class Command:
    """`output` is a file or folder that the command writes. No run finds an earlier one there."""

    def __init__(
        self,
        *words: str | Path,
        output: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._words = [str(word) for word in (shutil.which(words[0]) or words[0], *words[1:])]
        self._output = output
        self._variables = {k: v for k, v in os.environ.items() if _INHERITED.fullmatch(k)}
        self._variables.update(variables or {})

    def under(self, *tool: str | Path) -> "Command":
        return Command(*tool, *self._words, output=self._output, variables=self._variables)

    def run(self) -> str:
        """Runs it untimed, and returns all that it printed."""
        self.remove_output()
        done = subprocess.run(
            self._words,
            env=self._variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self._require_success(done.returncode, done.stdout)
        return done.stdout

    def seconds(self) -> float:
        """The wall-clock time from spawning to reaping. The output is then deleted, untimed."""
        self.remove_output()
        with Path(os.devnull).open("wb") as sink:
            silence = [(os.POSIX_SPAWN_DUP2, sink.fileno(), stream) for stream in (1, 2)]
            start = time.perf_counter()
            child = os.posix_spawn(
                self._words[0], self._words, self._variables, file_actions=silence
            )
            _, status = os.waitpid(child, 0)
            seconds = time.perf_counter() - start
        self._require_success(os.waitstatus_to_exitcode(status), "")
        # Otherwise the kernel would write it back to the disk during the next trial.
        self.remove_output()
        return seconds

    def peak_resident_bytes(self) -> int:
        """Includes the pages of mapped files that were touched.

        A child's `ru_maxrss` starts at its parent's, which holds PyTorch, so `time` is the parent.
        """
        if sys.platform == "darwin":
            printed = self.under("/usr/bin/time", "-l").run()
            return int(find(r"(\d+) +maximum resident set size", printed))
        printed = self.under("/usr/bin/time", "-f", "peak: %M KiB").run()
        return int(find(r"peak: (\d+) KiB", printed)) * 1024

    def peak_anonymous_bytes(self) -> int:
        """Linux keeps no record of this peak, so it is read as often as can be."""
        self.remove_output()
        quiet = subprocess.DEVNULL
        peak = 0
        with subprocess.Popen(
            self._words, env=self._variables, stdout=quiet, stderr=quiet
        ) as child:
            status = Path(f"/proc/{child.pid}/status")
            while child.poll() is None:
                if found := re.search(r"RssAnon:\s+(\d+) kB", status.read_text()):
                    peak = max(peak, int(found[1]) * 1024)
        self._require_success(child.returncode, "")
        if peak == 0:
            raise WrongResultError("the process ended before its memory could be read")
        return peak

    def remove_output(self) -> None:
        if self._output and self._output.is_dir():
            shutil.rmtree(self._output)
        elif self._output:
            self._output.unlink(missing_ok=True)

    def _require_success(self, status: int, printed: str) -> None:
        if status != 0:
            command = shlex.join(self._words)
            raise WrongResultError(f"`{command}` exited with {status}\n{printed[-1000:]}".strip())


def find(pattern: str, printed: str) -> str:
    """The first group of `pattern` in what a measuring tool printed."""
    if match := re.search(pattern, printed):
        return match[1]
    raise WrongResultError(f"expected `{pattern}` in:\n{printed[-1000:]}")


def medians(trials: Sequence[Trial], rounds: int) -> list[float]:
    """Each trial's median. They take turns, after one round that fills the page cache."""
    times = [[trial() for trial in trials] for _ in range(1 + rounds)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]
