"""Compiles each C++ source of a configured build for aarch64-macos, and keeps no output.

usage: cross.py ZIG BUILD_FOLDER JOBS
"""

import json
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def compiles(zig: str, entry: dict[str, str]) -> bool:
    _, *words = shlex.split(entry["command"])
    with tempfile.TemporaryDirectory() as scratch:
        words[words.index("-o") + 1] = f"{scratch}/source.o"
        target = ["-target", "aarch64-macos", "-g0", "-fno-sanitize=undefined"]
        # The options were chosen for GCC.
        command = [zig, "c++", *target, *words, "-Wno-unknown-warning-option"]
        return subprocess.run(command, cwd=entry["directory"], check=False).returncode == 0


def main(zig: str, build: str, jobs: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    # The test double is built only on Linux.
    sources = [e for e in entries if "/tests/ane_double/" not in e["file"]]
    with ThreadPoolExecutor(int(jobs)) as pool:
        results = list(pool.map(lambda entry: compiles(zig, entry), sources))
    print(f"{sum(results)} of {len(results)} sources compile for aarch64-macos")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
