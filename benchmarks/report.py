"""Results, whether they can be trusted, and how they are printed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median


@dataclass(frozen=True)
class Result:
    name: str
    pages: int
    succeeded: int
    skipped: int  # fetched and parsed, but no article was found
    rows: int
    wall_seconds: float
    cpu_seconds: float

    @property
    def pages_per_second(self) -> float:
        return self.pages / self.wall_seconds

    @property
    def cpu_ms_per_page(self) -> float:
        return 1000 * self.cpu_seconds / self.pages

    @property
    def problem(self) -> str | None:
        """Why the timing does not stand for the whole of the work, if it does not."""
        if (finished := self.succeeded + self.skipped) != self.pages:
            return f"{self.name} finished {finished} of {self.pages} pages"
        if self.rows < self.succeeded:
            return f"{self.name} stored {self.rows} rows for {self.succeeded} articles"
        return None


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown, with names in the first column and figures in the others."""
    head, *body = (f"| {' | '.join(cells)} |" for cells in (heads, *rows))
    return "\n".join([head, "|---|" + "--:|" * (len(heads) - 1), *body])


def per_article(sizes: Mapping[str, int], articles: int) -> str:
    rows = [[name, f"{size / articles:,.0f}"] for name, size in sizes.items()]
    return table(["On disk", "Bytes an article"], rows)


def as_table(rounds: Sequence[Sequence[Result]]) -> str:
    rows = [
        [
            side["name"],
            f"{side['pages_per_second']:.1f}",
            f"{side['cpu_ms_per_page']:.1f}",
            f"{side['rows']:,}",
            f"{side['skipped']:,}",
            f"{side['ratio']:.2f}",
            f"{min(side['ratios']):.2f} to {max(side['ratios']):.2f}",
        ]
        for side in _medians(rounds)
    ]
    return table(["", "Pages/s", "CPU ms a page", "Rows", "Skipped", "Ratio", "Range"], rows)


def as_json(rounds: Sequence[Sequence[Result]]) -> str:
    each = [[*map(asdict, results)] for results in rounds]
    return json.dumps({"results": _medians(rounds), "rounds": each}, indent=2)


def _medians(rounds: Sequence[Sequence[Result]]) -> list[dict]:
    """For each side. A ratio is of speed, to the first side in the same round."""
    sides = []
    for turns in zip(*rounds, strict=True):
        ratios = [
            turn.pages_per_second / results[0].pages_per_second
            for turn, results in zip(turns, rounds, strict=True)
        ]
        timings = ("wall_seconds", "cpu_seconds", "pages_per_second", "cpu_ms_per_page")
        sides.append(
            {
                **asdict(turns[0]),
                **{name: median(getattr(turn, name) for turn in turns) for name in timings},
                "ratio": median(ratios),
                "ratios": ratios,
                "problem": next((turn.problem for turn in turns if turn.problem), None),
            }
        )
    return sides
