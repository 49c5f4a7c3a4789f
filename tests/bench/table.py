"""The lines of the report, and their Markdown."""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Line:
    work: str
    milane: str = ""
    peer: str = ""
    ratio: str = ""
    target: str = ""
    result: str = ""


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f} ms"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def verdict(met: bool) -> str:
    return "met" if met else "missed"


def faster(work: str, ours: float, peer: str, theirs: float, *, least: float) -> Line:
    ratio = theirs / ours
    figures = duration(ours), f"{peer}: {duration(theirs)}", f"{ratio:.1f}x faster"
    return Line(work, *figures, f"{least:g}x faster", verdict(ratio >= least))


def within(
    work: str,
    ours: float,
    peer: str,
    theirs: float,
    *,
    most: float | None,
    unit: Callable[[float], str] = duration,
) -> Line:
    """With no `most`, the line is only for information."""
    ratio = ours / theirs
    figures = unit(ours), f"{peer}: {unit(theirs)}", f"{ratio:.2f}x"
    if most is None:
        return Line(work, *figures)
    return Line(work, *figures, f"within {most:g}x", verdict(ratio <= most))


def skipped(work: str, reason: str) -> Line:
    return Line(work, result=f"skipped: {reason}")


def markdown(lines: Iterable[Line]) -> str:
    head = Line("Work", "milane", "Peer", "Ratio", "Target", "Result")
    titles, *rows = ("| " + " | ".join(astuple(line)) + " |" for line in (head, *lines))
    return "\n".join([titles, "|---" * len(astuple(head)) + "|", *rows])
