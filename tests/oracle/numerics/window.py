"""The sliding window of convolutions and pools."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch.nn import functional

from oracle.numerics.case import Tensor


@dataclass(frozen=True)
class Window:
    taps: list[int]
    strides: list[int]
    dilations: list[int]
    pad_type: str
    custom: list[int]

    @property
    def spans(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.taps, self.dilations, strict=True)]

    def borders(self, sizes: Sequence[int]) -> list[tuple[int, int]]:
        """The padding before and after each axis."""
        if self.pad_type == "valid":
            return [(0, 0)] * len(sizes)
        if self.pad_type == "custom":
            return list(zip(self.custom[::2], self.custom[1::2], strict=True))
        borders = []
        for size, span, stride in zip(sizes, self.spans, self.strides, strict=True):
            total = max(span - (size % stride or stride), 0)
            less, more = total // 2, total - total // 2
            borders.append((less, more) if self.pad_type == "same" else (more, less))
        return borders

    def sizes_that_fit(self, extras: Sequence[int]) -> list[int]:
        """Input sizes that exceed the smallest with one window by `extras`."""
        if self.pad_type.startswith("same"):
            return [1 + extra for extra in extras]
        rows = zip(self.spans, self.borders(extras), extras, strict=True)
        return [max(span - sum(border), 1) + extra for span, border, extra in rows]

    def padded(self, x: Tensor, value: float = 0) -> Tensor:
        last_axis_first = [n for border in reversed(self.borders(x.shape[2:])) for n in border]
        return functional.pad(x, last_axis_first, value=value)

    def arguments(self) -> dict[str, object]:
        """Leaves out what equals its default."""
        return {
            "strides": self.strides if max(self.strides) > 1 else None,
            "dilations": self.dilations if max(self.dilations) > 1 else None,
            "pad_type": self.pad_type,
            "pad": self.custom if self.pad_type == "custom" else None,
        }
