"""The keyword arguments of `compile` and its kin. Any may be left out."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

from milane.records import Position
from milane.types import Arrays, Shapes

if TYPE_CHECKING:
    from milane._native import Program

WeightForm = Literal["unchanged", "int8", "palette8", "palette6", "palette4", "auto"]


class PassOptions(TypedDict, total=False):
    """For finding a fault in milane. `list_passes` gives the names, which may change."""

    # Runs just these, once each.
    passes: Sequence[str]
    # Runs the program before and after each pass, and fails if the numbers change.
    verify: bool
    settings: Mapping[str, int]
    disabled_patterns: Sequence[str]
    # Gets the pass, its seconds and its result.
    after_pass: Callable[[str, float, "Program"], None]
    on_pattern: Callable[[str, Position], None]


class Choice(TypedDict, total=False):
    # "m1" to "m6", "a14" to "a19" or "h13" to "h18". By default this machine's chip, else "m1".
    target: str
    # By default every function.
    function: str


class ModelOptions(Choice, total=False):
    # "auto" is the Neural Engine if there is one, else the CPU. "ane" never falls back.
    device: Literal["auto", "cpu", "ane", "sim"]
    route: Literal["auto", "client", "in-memory", "coreml"]


class Fitting(Choice, PassOptions, total=False):
    # Sizes for the inputs that are flexible.
    shapes: Shapes
    # One set of real inputs, or several. With none, plausible ones are made up.
    inputs: Arrays | Sequence[Arrays]
    # The error that an output may have. By default 0.02.
    tolerance: float
    # With False, nothing is run.
    measure: bool
    # The names of values that are computed in fp32, on the CPU.
    keep_fp32: Sequence[str]
    weights: WeightForm
    # Forms for the weights of an op type, or with a name in which `*` stands for anything.
    overrides: Mapping[str, WeightForm]


class CompressOptions(Fitting, total=False):
    # Gets the sizes and the errors, as text.
    on_report: Callable[[str], None]


class CompileOptions(Fitting, ModelOptions, total=False):
    # An op that would need the CPU is an error.
    ane_only: bool
    # Lets a port [N, S, C] become [N, C, 1, S], where that saves a transpose.
    channels_first_io: bool
    interleave: int
    # The most weights in one step of the Neural Engine.
    step_bytes: int
    metadata: Mapping[str, str]
