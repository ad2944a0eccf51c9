"""Each feature, through each of its interfaces, on a server with a small project and one with a large."""

import time
from statistics import median

from benchmarks.harness import Bench, duration
from benchmarks.interfaces import changes, reads, runs
from benchmarks.interfaces.shop import Feature, Shop
from benchmarks.server import Server

ALLOWED_GROWTH = 12  # for ten times the job, with a fifth for noise
INTERFACES = ("page", "api", "command")
FEATURES: dict[str, type[Feature]] = {
    "run": runs.Run,
    "status": reads.Status,
    "logs": reads.Logs,
    "table": reads.Table,
    "query": reads.Query,
    "lineage": reads.Lineage,
    "search": reads.Search,
    "export": reads.Export,
    "plan": changes.Plan,
    "apply": changes.Apply,
    "upload": changes.Upload,
    "check-branch": changes.CheckBranch,
    "promote": changes.Promote,
    "backfill": runs.Backfill,
    "upstream trigger": runs.UpstreamTrigger,
    "table trigger": runs.TableTrigger,
    "push trigger": runs.PushTrigger,
    "rollback": runs.Rollback,  # last, since it leaves the release pinned
}


def measure(bench: Bench) -> None:
    """each feature by its page, the API and its command, on a small input and ten times that"""
    features = {name: feature for name, feature in FEATURES.items() if bench.only in name}
    sizes = bench.size([50, 500], quick=[20, 40])
    small, large = (_time_all(bench, features, size) for size in sizes)
    for name, interface in small:
        feature = features[name]
        amounts = " | ".join(f"{feature.amount_at(size):,}" for size in sizes)
        seconds = small[name, interface], large[name, interface]
        bench.judge(
            f"{name}, by {interface}: {amounts} {feature.unit}",
            " | ".join(f"{duration(each):>7}" for each in seconds),
            target="grows no faster than the job",
            met=seconds[1] / seconds[0] <= ALLOWED_GROWTH,
        )


def _time_all(bench: Bench, features: dict[str, type[Feature]], size: int) -> dict[tuple[str, str], float]:
    with Server(bench.folder()).serving() as server:
        shop = Shop(server, size)
        return {
            (name, interface): median(_time(feature(shop), interface) for _ in range(feature.samples))
            for name, feature in features.items()
            for interface in INTERFACES
            if hasattr(feature, interface)
        }


def _time(feature: Feature, interface: str) -> float:
    feature.prepare()
    feature.shop.settle()
    began = time.perf_counter()
    answer = getattr(feature, interface)()
    feature.finish()
    seconds = time.perf_counter() - began
    if not feature.is_done(str(answer)):
        raise RuntimeError(f"{type(feature).__name__}.{interface} did not do its work: {str(answer)[:500]}")
    return seconds
