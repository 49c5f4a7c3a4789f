"""What can be known of a model without a Neural Engine."""

import os

import numpy as np

from milane import _native
from milane._native import Model
from milane.records import Finding, Ranges, Statistics
from milane.sources import Source, load
from milane.types import Arrays, Shapes


def _as_model(source: Source | Model, function: str) -> Source | Model:
    if isinstance(source, str | os.PathLike) and _native.is_compiled(source):
        source = _native.open_path(source, device="cpu")
    return source.select(function) if isinstance(source, Model) and function else source


def check(source: Source | Model, *targets: str) -> list[Finding]:
    """What those chips are known to refuse or get wrong. An empty list is no promise.

    Of a compiled model it checks the steps for the Neural Engine, by default for its own chip.
    """
    subject = _as_model(source, "")
    if not isinstance(subject, Model):
        return _native.check(load(subject, weights=False), targets or ["m1"])
    plans = (
        subject.select(function, shapes)
        for function in subject.functions
        for shapes in subject.select(function).shapes
    )
    steps = (s for plan in plans for s in plan.steps if s.device == "ane" or not subject.target)
    chips = targets or [subject.target or "m1"]
    return [finding for step in steps for finding in _native.check(step.program, chips)]


def ranges(
    source: Source | Model, inputs: Arrays, *, target: str | None = None, function: str = ""
) -> Ranges:
    """Runs it in fp32 and on the simulator side by side, and finds the ops that go wrong."""
    subject = _as_model(source, function)
    if isinstance(subject, Model):
        return _native.compiled_ranges(subject, inputs, target or subject.target or "m1")
    shapes = {name: np.shape(array) for name, array in inputs.items()}
    return _native.ranges(load(subject, shapes=shapes), inputs, target or "m1", function)


def statistics(
    source: Source | Model,
    *,
    target: str | None = None,
    function: str = "",
    shapes: Shapes | None = None,
) -> Statistics:
    """Counts its work and its bytes, and estimates its time on the Neural Engine."""
    subject = _as_model(source, function)
    if isinstance(subject, Model):
        plan = subject.select(subject.function, shapes) if shapes else subject
        return _native.compiled_statistics(plan, target or subject.target or "m1")
    program = load(subject, shapes=shapes, weights=False)
    return _native.statistics(program, target or "m1", function, shapes or {})
