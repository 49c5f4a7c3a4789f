"""What milane reports. The native module fills these in by position."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Position:
    file: str
    # Each counts from 1, and is 0 if unknown.
    line: int
    column: int


@dataclass(frozen=True)
class Diagnostic:
    # "error", "warning" or "note".
    severity: str
    # Stable across releases, unlike the message. `milane.explain` takes it.
    code: str
    message: str
    position: Position
    fix: str
    # All of it, with the source line and the notes. It is safe on a terminal.
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text.rstrip()


@dataclass(frozen=True)
class Port:
    """An input or an output of a model."""

    name: str
    dtype: str
    # With -1 for a size that is known only at run time.
    shape: tuple[int, ...]
    is_state: bool


@dataclass(frozen=True)
class OutputError:
    name: str
    # The length of the difference as a share of that of the right output, so 0.01 is 1%.
    error: float


@dataclass(frozen=True)
class AppliedCure:
    """One change that `compile` made to keep the answer."""

    what: str
    value: str
    position: Position


@dataclass(frozen=True)
class Accuracy:
    """What `compile` measured for one function, on the simulator."""

    function: str
    outputs: list[OutputError]
    input_count: int
    are_inputs_made_up: bool
    cures: list[AppliedCure]
    shapes: dict[str, list[int]]


@dataclass(frozen=True)
class AffectedChip:
    chip: str
    severity: str
    # For a rule about a size, the most that the chip is known to take.
    limit: int | None


@dataclass(frozen=True)
class Finding:
    """What a chip is known to refuse or get wrong, at one place."""

    diagnostic: Diagnostic
    chips: list[AffectedChip]
    # Whether `compile` makes it go: "yes", "sometimes" or "no".
    cure: str


@dataclass(frozen=True)
class ValueRange:
    name: str
    line: int
    largest: float
    # The largest that the chip is recorded to give there.
    ceiling: float


@dataclass(frozen=True)
class Ranges:
    """Where fp16 goes wrong."""

    # The faults that reach an output, and that `compile` leaves.
    warnings: list[Diagnostic]
    cured: list[Diagnostic]
    harmless: list[Diagnostic]
    # Where the simulator may be more forgiving than the chip.
    doubts: list[Diagnostic]
    # Those with the least headroom come first.
    values: list[ValueRange]
    as_written: list[OutputError]
    compiled: list[OutputError]


@dataclass(frozen=True)
class Estimate:
    """Seconds for one run on the Neural Engine, and the parts of that."""

    total: float
    dispatch: float
    arithmetic: float
    weights: float
    activations: float


@dataclass(frozen=True)
class Statistics:
    """A member is None if it depends on something that is known only at run time."""

    ops: int
    ops_by_kind: dict[str, int]
    weight_bytes: int
    multiply_accumulates: int | None
    padding_bytes: int | None
    port_padding_bytes: int | None
    estimate: Estimate | None


@dataclass(frozen=True)
class TrainStepResult:
    # Before the update.
    loss: float
    # The loss or a gradient was not finite, so no weight changed.
    skipped: bool
