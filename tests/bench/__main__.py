"""The command line of `./dev bench`. A missed target is no failure, but a wrong result is."""

import argparse
import importlib
import logging
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from bench import machine
from bench.process import WrongResultError
from bench.settings import Settings
from bench.table import Line, markdown

# Each row's module and function. Most modules import PyTorch, so each is loaded on demand.
_ROWS = {
    "compile-llama": ("compiling", "graph_bound"),
    "compile-gpt2": ("compiling", "weight_bound"),
    "compile-smollm": ("language", "against_coremltools"),
    "heap": ("heap", "measure"),
    "heap-3b": ("language", "large"),
    "compress": ("compressing", "measure"),
    "check": ("checking", "instructions"),
    "start-up": ("checking", "start_up"),
    "run-gpt2": ("running", "gpt2"),
    "run-whisper": ("running", "whisper"),
    "run-resnet": ("running", "resnet"),
    "run-onnx": ("onnx_runtime", "measure"),
    "python": ("calling", "measure"),
    "sim-gpt2": ("running", "simulated_gpt2"),
    "sim-whisper": ("running", "simulated_whisper"),
}
_KINDS = ("compile", "run", "sim")
_SHIPPED_MODEL = Path("../shared/data/apple/fluidaudio--eou-1280ms-streaming_encoder/model.mil")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, but found '{text}'")
    return int(text)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=sys.modules["bench"].__doc__,
        epilog="`./dev bench packing` times the packing of ANE ports against memcpy instead.",
    )
    add = parser.add_argument
    rows = f"{', '.join(_ROWS)}; or `compile`, `run` or `sim` for all of that kind (default: all)"
    add("rows", nargs="*", metavar="ROW", help=rows)
    add("--milane", type=Path, default=Path("build/bin/milane"), help="the command to time")
    add("--cache", type=Path, default=Path("build/bench-models"), help="for converted models")
    add("--shipped-model", type=Path, default=_SHIPPED_MODEL, help="the text for the row `check`")
    add(
        "--threads",
        type=_positive,
        default=os.environ.get("MILANE_THREADS") or machine.cores(),
        help="for milane and PyTorch (default: MILANE_THREADS, or one for each core)",
    )
    add("--runs", type=_positive, default=7, help="of milane, PyTorch and cp (default: 7)")
    add("--coremltools-runs", type=_positive, default=1, help="(default: 1)")
    options = parser.parse_args()

    names = {row: {row, *(kind for kind in _KINDS if row.startswith(kind))} for row in _ROWS}
    if unknown := set(options.rows).difference(*names.values()):
        parser.error(f"there is no row {', '.join(sorted(unknown))}; there are {', '.join(_ROWS)}")
    options.rows = [row for row in _ROWS if not options.rows or names[row] & set(options.rows)]
    if not options.milane.is_file():
        parser.error(f"there is no command at {options.milane}")
    return options


def _measure(row: str, settings: Settings) -> list[Line]:
    module, function = _ROWS[row]
    measure = getattr(importlib.import_module(f"bench.{module}"), function)
    with tempfile.TemporaryDirectory(dir=settings.cache, prefix=".scratch-") as scratch:
        return list(measure(replace(settings, scratch=Path(scratch))))


def main() -> int:
    options = _parse()
    # Drawing progress bars would count as coremltools' time.
    os.environ["TQDM_DISABLE"] = "1"
    # On import it warns of each part of Core ML that is missing, and no row needs one.
    logging.getLogger("coremltools").setLevel(logging.ERROR)
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    settings = Settings(
        milane=options.milane.resolve(),
        cache=cache,
        scratch=cache,
        shipped_model=options.shipped_model,
        threads=options.threads,
        runs=options.runs,
        coremltools_runs=options.coremltools_runs,
    )
    print(machine.describe(settings), end="\n\n", flush=True)

    lines: list[Line] = []
    status = 0
    for row in options.rows:
        start = time.perf_counter()
        try:
            lines += _measure(row, settings)
            print(f"{row}: measured in {time.perf_counter() - start:.0f} s", file=sys.stderr)
        except WrongResultError as error:
            print(f"{row}: {error}", file=sys.stderr)
            lines.append(Line(row, result=f"WRONG: {str(error).splitlines()[0]}"))
            status = 1
    print(markdown(lines))
    return status


if __name__ == "__main__":
    sys.exit(main())
