"""What each benchmark is handed: a scratch folder, the options, and ways to report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

from platformdirs import user_cache_path

CACHE = user_cache_path("formbeat-benchmarks")

T = TypeVar("T")


class Unavailable(Exception):
    """A peer can't be installed."""


@dataclass
class Bench:
    scratch: Path
    quick: bool
    peers: bool
    only: str
    verdicts: Counter[str] = field(default_factory=Counter)

    def size(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def peer(self, name: str, measure: Callable[[], T]) -> T | None:
        if not self.peers:
            return None
        try:
            return measure()
        except Unavailable as reason:
            self.note(name, f"could not be installed: {reason}")
            return None

    def note(self, label: str, figure: str) -> None:
        print(f"  {label:64} {figure}", flush=True)

    def judge(self, label: str, figure: str, *, target: str, met: bool | None) -> None:
        verdict = "not compared" if met is None else "met" if met else "MISSED"
        self.verdicts[verdict] += 1
        self.note(label, f"{figure:36} {target}: {verdict}")

    def under(self, label: str, seconds: float, *, limit: float) -> None:
        self.judge(label, duration(seconds), target=f"under {duration(limit)}", met=seconds < limit)

    def faster(self, label: str, ours: float, theirs: float | None, *, peer: str, times: float) -> None:
        figure = duration(ours) + (f" against {duration(theirs)}, {theirs / ours:.1f}x" if theirs else "")
        met = theirs / ours >= times if theirs else None
        self.judge(label, figure, target=f"{times}x faster than {peer}", met=met)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"
