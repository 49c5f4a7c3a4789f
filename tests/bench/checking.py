"""`milane check`: its instructions on a large text, and its start-up on a small one."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from bench.process import Command, find, medians
from bench.settings import Settings
from bench.table import Line, skipped, verdict, within

_MOST_INSTRUCTIONS_A_BYTE = 500
_MOST_START_UP_MS = 15
_START_UP_ROUNDS = 500
_SMALL_TEXT_BYTES = 1000


def instructions(settings: Settings) -> Iterator[Line]:
    """callgrind counts the whole process: the dynamic loader, and every thread."""
    model, work = settings.shipped_model, "`check --no-weights` of a shipped model"
    if not model.is_file():
        yield skipped(work, f"there is no {model}; name a `model.mil` with `--shipped-model`")
        return
    if not shutil.which("valgrind"):
        yield skipped(work, "valgrind is not installed")
        return
    profile = settings.scratch / "callgrind.out"
    check = settings.command("check", "--no-weights", model)
    check.under("valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}").run()
    count = int(find(r"(?m)^summary: (\d+)", profile.read_text()))
    size = model.stat().st_size
    yield Line(
        f"{work} of {size / 1e3:.0f} KB",
        f"{count / 1e6:.1f} million instructions",
        ratio=f"{count / size:.0f} a byte",
        target=f"at most {_MOST_INSTRUCTIONS_A_BYTE} a byte",
        result=verdict(count <= _MOST_INSTRUCTIONS_A_BYTE * size),
    )


def _small_text() -> str:
    """A valid program, with as many ops as it takes to reach `_SMALL_TEXT_BYTES`."""
    tensor = "tensor<fp16, [1, 64, 1, 32]>"
    calls = ("relu(x = {0})", "add(x = {0}, y = v0)", "tanh(x = {0})", "mul(x = {0}, y = {0})")
    text, count = f"program(1.3)\n{{\n    func main<ios18>({tensor} v0) {{\n", 0
    while len(text) < _SMALL_TEXT_BYTES:
        call = calls[count % len(calls)].format(f"v{count}")
        count += 1
        text += f'        {tensor} v{count} = {call}[name = string("v{count}")];\n'
    return f"{text}    }} -> (v{count});\n}}\n"


def _built_program(name: str, source: str, settings: Settings) -> Command:
    program = settings.scratch / name
    program.with_suffix(".cpp").write_text(source)
    Command("c++", "-O2", program.with_suffix(".cpp"), "-o", program).run()
    return Command(program)


def start_up(settings: Settings) -> Iterator[Line]:
    """The peer is a program that loads the C++ library and does nothing."""
    model = settings.scratch / "model.mil"
    model.write_text(_small_text())
    commands = (
        settings.command("check", model),
        _built_program("iostream", "#include <iostream>\nint main() {}\n", settings),
    )
    ours, empty = medians([command.seconds for command in commands], _START_UP_ROUNDS)
    line = within("Start-up: `check` of 1 KB", ours, "an empty C++ program", empty, most=None)
    yield replace(
        line,
        target=f"at most {_MOST_START_UP_MS} ms",
        result=verdict(ours * 1e3 <= _MOST_START_UP_MS),
    )
