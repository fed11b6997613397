"""The part of a stage's work that one replica does."""

from typing import NamedTuple


class Share(NamedTuple):
    """The partitions of the stage's input that it holds, out of `total`. By default, all."""

    partitions: tuple[int, ...] = (0,)
    total: int = 1

    @property
    def fraction(self) -> float:
        return len(self.partitions) / self.total
