"""usage: tidy.py CLANG_TIDY BUILD_FOLDER JOBS FILE...

Runs clang-tidy on the files, and exits with 1 if it finds anything.

clang-tidy spends most of its time on the headers of libraries, and spends it again for each file.
So the sources under each top folder are checked as one unit. They are pasted together, not
included, because some checks look only at a unit's main file.
"""

import bisect
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
EXTRA_OPTIONS = [
    "-Wno-error",  # Warnings are findings of the clang-diagnostic checks.
    "-Wno-unknown-warning-option",  # The build's options may be GCC's.
    "-Wno-deprecated-declarations",  # libstdc++ 12 and LLVM 14 use their own deprecated names.
    "-fno-caret-diagnostics",
    "-ferror-limit=0",
]
# clang-tidy will not run with no check at all, and this one costs nothing.
ONLY_COMPILE = "--checks=-*,bugprone-suspicious-include"

# The builder's `Value` and the IR's are ambiguous in a source that was written for one of them.
USES_BUILDER = re.compile(
    rb'#include "(milane/(milane|graph|ops|layers|training|language|kv_cache)'
    rb"|harness/tiny_checkpoint|(ir/builder|models|runtime/training)/\w+)\.h"
)

Options = tuple[str, ...]


class Unit(NamedTuple):
    options: Options
    sources: list[Path]


def options_by_source(build: Path) -> dict[Path, Options]:
    options = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # A precompiled header may be GCC's.
        words = shlex.split(re.sub(r" -Winvalid-pch .*cmake_pch\.hxx\S*", "", entry["command"]))
        source = Path(entry["file"]).resolve()
        if source.suffix == ".cpp" and not source.is_relative_to(build):
            options[source] = tuple(words[1 : words.index("-o")])
    return options


def source_for(file: Path, options: dict[Path, Options]) -> Path:
    """`file` itself, or for a header the nearest source that includes it."""
    if file in options:
        return file
    if file.suffix == ".h" and file.exists():
        for source in sorted(options, key=lambda s: -len(os.path.commonpath([s, file]))):
            command = ["c++", *options[source], "-MM", "-MG", str(source)]
            rule = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            if file in (Path(word).resolve() for word in shlex.split(rule)):
                return source
    sys.exit(f"{file} is not part of the C++ build, so clang-tidy cannot check it")


def is_test(source: Path) -> bool:
    return source.name.endswith("_test.cpp")


def text_of(source: Path, index: int) -> bytes:
    """A test is all in its unnamed namespace, so a named one inside that keeps it from clashing."""
    text = source.read_bytes() + b"\n"
    if not is_test(source) or text.count(b"\nnamespace {\n") != 1:
        return text
    text = text.replace(b"\nnamespace {\n", b"\nnamespace { namespace file%d {\n" % index)
    return text.replace(b"\n}  // namespace\n", b"\n} }\n")


def units_for(sources: set[Path], options: dict[Path, Options]) -> list[Unit]:
    """One unit for each top folder and kind of source, with the options of all its sources."""
    groups: defaultdict[Options, list[Path]] = defaultdict(list)
    for source in sorted(sources):
        standards = (option for option in options[source] if option.startswith("-std="))
        top = source.relative_to(ROOT).parts[0]
        builds = top in ("tests", "runtime") and USES_BUILDER.search(source.read_bytes())
        kind = f"{is_test(source)} {bool(builds)}"
        groups[top, kind, *standards].append(source)
    return [
        Unit(sum(dict.fromkeys(options[source] for source in group), ()), group)
        for group in groups.values()
    ]


def check(tidy: str, unit: Unit, *arguments: str) -> tuple[bool, str]:
    """Whether `unit` passes, and what clang-tidy says, at the sources' own lines."""
    texts = [text_of(source, index) for index, source in enumerate(unit.sources)]
    starts = [0]
    for text in texts:
        starts.append(starts[-1] + text.count(b"\n"))

    def original_place(match: re.Match[str]) -> str:
        line = int(match[1])
        index = bisect.bisect_left(starts, line) - 1
        return f"{unit.sources[index]}:{line - starts[index]}"

    with tempfile.TemporaryDirectory() as folder:
        pasted = Path(folder, "unit.cpp")
        pasted.write_bytes(b"".join(texts))
        beside = dict.fromkeys(f"-iquote{source.parent}" for source in unit.sources)
        command = [tidy, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", *arguments]
        result = subprocess.run(
            [*command, str(pasted), "--", *unit.options, *beside, *EXTRA_OPTIONS],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
    output = re.sub(rf"{re.escape(str(pasted))}:(\d+)", original_place, result.stdout)
    # Headers are included through links in the build folder.
    output = re.sub(r"(?m)^/.+?\.h(?=:)", lambda path: str(Path(path[0]).resolve()), output)
    # The margin of an excerpt has the pasted file's line number.
    return result.returncode == 0, re.sub(r"(?m)^ *\d* \| ", "    ", output)


def split_at_clashes(tidy: str, unit: Unit) -> list[Unit]:
    """Units that compile. Two sources may each have a local function or type of one name."""
    options, sources = unit
    if len(sources) == 1:
        return [unit]
    compiles, output = check(tidy, unit, ONLY_COMPILE)
    if compiles:
        return [unit]
    blamed = set(re.findall(r"(?m)^(.+?):\d+:\d+: error:", output))
    apart = [source for source in sources if str(source) in blamed]
    if len(apart) in (0, len(sources)):
        apart = sources[len(sources) // 2 :]
    rest = [source for source in sources if source not in apart]
    return [
        piece for part in (rest, apart) for piece in split_at_clashes(tidy, Unit(options, part))
    ]


def main(tidy: str, build: str, jobs: str, *files: str) -> int:
    options = options_by_source(Path(build).resolve())
    sources = {source_for(Path(file).resolve(), options) for file in files}

    all_pass = True
    with ThreadPoolExecutor(int(jobs)) as pool:
        splits = pool.map(lambda unit: split_at_clashes(tidy, unit), units_for(sources, options))
        units = [unit for split in splits for unit in split]
        units.sort(key=lambda unit: len(unit.sources), reverse=True)
        for passes, output in pool.map(lambda unit: check(tidy, unit), units):
            all_pass &= passes
            print(output, end="", flush=True)
    return 0 if all_pass else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) >= 4 else __doc__)
