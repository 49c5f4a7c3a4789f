"""Seeded choices that both comparisons make."""

import random
from typing import TypeVar

T = TypeVar("T")


class Dice(random.Random):
    """The choices for one case, which depend on nothing but its seed, op, opset and number."""

    def __init__(self, seed: int, op: str, opset: int, number: int) -> None:
        super().__init__(f"{seed} {op} {opset} {number}")
        self.op = op
        self.opset = opset

    def flip(self, chance: float = 0.5) -> bool:
        return self.random() < chance

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def maybe(self, value: T, since: int = 0) -> T | None:
        """None leaves an argument out, as it must be before the opset that has it."""
        return value if self.opset >= since and self.flip(0.65) else None

    def ints(self, count: int, least: int, most: int) -> list[int]:
        return [self.randint(least, most) for _ in range(count)]

    def shape(self, least_rank: int = 1, most_rank: int = 5) -> list[int]:
        return self.ints(self.randint(least_rank, most_rank), 1, 5)

    def spelt(self, axis: int, rank: int) -> int:
        """The axis, counted from either end."""
        return self.pick(axis, axis - rank)

    def axis(self, rank: int) -> int:
        return self.randrange(-rank, rank)

    def axes(self, rank: int) -> list[int]:
        """Some distinct axes, in order."""
        chosen = sorted(self.sample(range(rank), self.randint(1, rank)))
        return [self.spelt(axis, rank) for axis in chosen]

    def pad_type(self) -> str:
        return self.choice(
            ["valid", "same", "custom", "custom"] + ["same_lower"] * (self.opset > 15)
        )
