"""Results, whether they can be trusted, and how they are printed."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass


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


def as_table(results: Sequence[Result]) -> str:
    """A Markdown table. Each ratio is of speed, to the first result."""
    width = max(len(result.name) for result in results)
    lines = [
        f"| {'':{width}} | pages/s | CPU ms a page |    rows | skipped | ratio |",
        f"|-{'-' * width}-|--------:|--------------:|--------:|--------:|------:|",
    ]
    lines += [
        f"| {result.name:{width}} | {result.pages_per_second:7.1f} | {result.cpu_ms_per_page:13.1f}"
        f" | {result.rows:7} | {result.skipped:7} | {_ratio(result, results[0]):5.2f} |"
        for result in results
    ]
    return "\n".join(lines)


def as_json(results: Sequence[Result]) -> str:
    rows = [
        {
            **asdict(result),
            "pages_per_second": result.pages_per_second,
            "cpu_ms_per_page": result.cpu_ms_per_page,
            "ratio": _ratio(result, results[0]),
            "problem": result.problem,
        }
        for result in results
    ]
    return json.dumps({"results": rows}, indent=2)


def _ratio(result: Result, baseline: Result) -> float:
    return result.pages_per_second / baseline.pages_per_second
