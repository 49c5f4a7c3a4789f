"""Control flow in a graph. Each function is called once, now, to build a block."""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from milane import _native
from milane._native import Value

Results = TypeVar("Results", Value, Sequence[Value])


def _listed(results: Value | Sequence[Value]) -> Sequence[Value]:
    return [results] if isinstance(results, Value) else results


def cond(pred: Value, if_true: Callable[[], Results], if_false: Callable[[], Results]) -> Results:
    """What `if_true` gives if `pred` is true when the model runs, else what `if_false` gives."""
    is_single = False

    def first() -> Sequence[Value]:
        nonlocal is_single
        results = if_true()
        is_single = isinstance(results, Value)
        return _listed(results)

    results = _native.cond(pred, first, lambda: _listed(if_false()))
    return cast(Results, results[0] if is_single else results)


def while_loop(
    start: Sequence[Value],
    condition: Callable[..., Value],
    body: Callable[..., Value | Sequence[Value]],
) -> list[Value]:
    """Replaces the values by `body(*values)` while `condition(*values)`, and returns the last."""
    return _native.while_loop(start, lambda now: condition(*now), lambda now: _listed(body(*now)))
