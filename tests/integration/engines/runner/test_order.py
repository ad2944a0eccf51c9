import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.core.errors import Failure
from scheduling.core.graph import Selection
from scheduling.engines.base import ActionReport, ActionState
from scheduling.warehouses.duckdb import DuckDBWarehouse
from tests.support.runs import MemoryRun, Watched, action, graph_of, run_cleanly, table, target

ROLES = ["works", "works", "works", "fails", "disabled", "unselected"]


@pytest.fixture(scope="module")
def shared_warehouse(tmp_path_factory):
    with closing(DuckDBWarehouse(tmp_path_factory.mktemp("warehouse"))) as warehouse:
        yield warehouse


@st.composite
def projects(draw):
    """Each action's role and dependencies, with dependencies first."""
    project = {}
    for number in range(draw(st.integers(1, 8))):
        after = draw(st.lists(st.sampled_from(list(project)), max_size=3, unique=True)) if project else []
        project[f"a{number}"] = draw(st.sampled_from(ROLES)), after
    return project


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(projects(), st.integers(1, 4))
def test_actions_wait_for_all_upstream_and_are_skipped_after_any_failure(shared_warehouse, project, parallel):
    operations = [
        action(
            name,
            after=after,
            queries=["SELECT ERROR('boom')" if role == "fails" else "SELECT 1"],
            disabled=role == "disabled",
            tags=[] if role == "unselected" else ["chosen"],
        )
        for name, (role, after) in reversed(project.items())
    ]
    run = MemoryRun(graph_of(operations=operations), Selection(tags=("chosen",)), max_parallel=parallel)

    run.advance(shared_warehouse)

    upstream, expected = {}, {}
    for name, (role, after) in project.items():
        upstream[name] = set(after).union(*(upstream[each] for each in after))
        failed = [each for each in upstream[name] if expected.get(each) == "failed"]
        if role == "disabled":
            expected[name] = "disabled"
        elif role != "unselected" and failed:
            expected[name] = "skipped"
            assert run[name].error in [f"Skipped because {target(each)} failed." for each in failed]
        elif role != "unselected":
            expected[name] = "failed" if role == "fails" else "succeeded"
    assert run.states == expected
    ran = {name: report for name, report in run.reports.items() if report.started_at}
    for name, report in ran.items():
        assert all(ran[each].finished_at <= report.started_at for each in upstream[name] & ran.keys())
        at_once = [
            other for other in ran.values() if other.started_at <= report.started_at < other.finished_at
        ]
        assert len(at_once) <= parallel


def test_independent_actions_run_at_the_same_time(warehouse):
    together = threading.Barrier(3, timeout=10)
    watched = Watched(warehouse, before=lambda job: together.wait())

    run_cleanly(graph_of(*(table(f"t{number}") for number in range(6))), watched, max_parallel=3)

    assert len(watched.jobs) == 6


def test_finished_actions_are_left_alone_and_a_failed_one_still_blocks(warehouse):
    run = MemoryRun(graph_of(table("a"), table("b", after=["a"]), table("c"), table("d", after=["c"])))
    run.record(
        [ActionReport(target("a"), ActionState.FAILED), ActionReport(target("c"), ActionState.SUCCEEDED)]
    )

    run.advance(warehouse)

    assert run.states == {"a": "failed", "b": "skipped", "c": "succeeded", "d": "succeeded"}
    assert [each.target.name for each in warehouse.list_tables()] == ["d"]


def test_reports_share_transactions(warehouse):
    run = run_cleanly(graph_of(*(table(f"t{number}", type="view") for number in range(100))), warehouse)

    assert len(run.recorded) < 100


@pytest.mark.parametrize("states", [{"slow": "running"}, {"quick": "succeeded", "slow": "running"}])
def test_progress_is_recorded_while_an_action_still_runs(warehouse, states):
    seen = threading.Event()

    class Live(MemoryRun):
        def record(self, reports):
            super().record(reports)
            if self.states == states:
                seen.set()

    watched = Watched(warehouse, before=lambda job: "slow" in job.script and seen.wait(10))
    Live(graph_of(*map(table, states))).advance(watched)

    assert seen.is_set()


def test_a_cycle_is_refused_by_name(warehouse):
    with pytest.raises(Failure, match=r"depend on each other: shop\.analytics\.[ab] →"):
        MemoryRun(graph_of(table("a", after=["b"]), table("b", after=["a"]))).advance(warehouse)
