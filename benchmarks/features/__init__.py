"""Each feature takes a size, sets itself up on a new server, and gives the cost of each of its steps."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.features import graphs, imports, tables
from benchmarks.harness import Bench, duration
from benchmarks.measuring import Cost
from benchmarks.seeded import with_history

ALLOWED_GROWTH = 12  # for ten times the job, with a fifth for noise
NOISE = 10  # MiB; less than this says more about the allocator than about the job


class Feature(NamedTuple):
    costs: Callable[[Bench, int], dict[str, Cost]]
    unit: str
    small: int
    large: int


def _expiry(bench: Bench, runs: int) -> dict[str, Cost]:
    server = with_history(bench, workflows=20, runs=runs)
    return {"sweep": Cost(*server.inside("expiry.sweep_everything"))}


FEATURES = {
    "forms, diffs and API": Feature(graphs.costs, "actions", 30, 400),
    "uploads and previews": Feature(tables.costs, "rows", 700, 70_000),
    "import of a .dp.sqlx": Feature(imports.sqlx_costs, "steps", 3, 18),
    "import from Google": Feature(imports.google_costs, "workflows", 5, 60),
    "expiry": Feature(_expiry, "runs", 150, 1500),
}


def measure(bench: Bench) -> None:
    """time, and peak memory above the start, on a small input, a large one and ten times that"""
    for name, feature in FEATURES.items():
        if bench.only not in name:
            continue
        sizes = bench.size([feature.small, feature.large], quick=[feature.small])
        sizes.append(sizes[-1] * 10)
        bench.note(name, f"{' | '.join(f'{size:,}' for size in sizes)} {feature.unit}")
        by_size = [feature.costs(bench, size) for size in sizes]
        for step in by_size[0]:
            _judge(bench, f"  {step}", [costs[step] for costs in by_size])


def _judge(bench: Bench, label: str, costs: list[Cost]) -> None:
    *_, large, tenfold = costs
    growth = max(tenfold.seconds / large.seconds, tenfold.mebibytes / max(large.mebibytes, NOISE))
    figure = " | ".join(f"{duration(each.seconds):>7} {each.mebibytes:+4.0f} MiB" for each in costs)
    bench.judge(label, figure, target="grows no faster than the job", met=growth <= ALLOWED_GROWTH)
