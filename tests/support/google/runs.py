"""Drive any engine the way the scheduler does, with a journal in memory."""

import json
import time
import uuid
from dataclasses import replace

from scheduling.engines.base import ActionReport, ActionState, Run, Source
from scheduling.graph import Graph, Selection

ENDLESS_QUERY = """SELECT MAX(a * b + c) AS n
FROM UNNEST(GENERATE_ARRAY(1, 9000)) AS a, UNNEST(GENERATE_ARRAY(1, 9000)) AS b,
  UNNEST(GENERATE_ARRAY(1, 9000)) AS c"""


def plan(compilation, source=None, selection=None, **options):
    """A new run of a compilation."""
    assert not compilation.errors
    graph = Graph(compilation.graph)
    actions = graph.select(selection or Selection())
    source = source or Source("")
    return Run(
        key=uuid.uuid4().hex,
        graph=graph,
        actions=actions,
        reports={action.target: ActionReport(action.target) for action in actions},
        source=replace(source, commitish=compilation.commits[0].sha if compilation.commits else ""),
        remote_compilation=compilation.remote_name,
        **options,
    )


class Driver:
    """A run, and its journal."""

    def __init__(self, engine, run):
        self.engine = engine
        self.run = run
        self.recorded = []
        self.cancel_when = lambda: False

    def record(self, reports):
        self.recorded += reports
        self.run = replace(self.run, reports={**self.run.reports, **{each.target: each for each in reports}})

    def note(self, notes):
        self.run = replace(self.run, notes=json.loads(json.dumps(notes)))

    def replace_compilation(self, remote_name):
        self.run = replace(self.run, remote_compilation=remote_name)

    def cancel_requested(self):
        return self.cancel_when()

    def step(self):
        return self.engine.advance(self.run, self)

    def finish(self, *, seconds=30, pause=0.02):
        deadline = time.monotonic() + seconds
        while self.step() is not None:
            assert time.monotonic() < deadline, f"The run is stuck at {self.states}."
            time.sleep(pause)
        return self

    def retry(self):
        again = (ActionState.FAILED, ActionState.SKIPPED)
        failed = [report for report in self.run.reports.values() if report.state in again]
        self.record([ActionReport(report.target, attempt=report.attempt + 1) for report in failed])
        return self

    @property
    def reports(self):
        return {target.name: report for target, report in self.run.reports.items()}

    @property
    def states(self):
        return {name: report.state.value for name, report in self.reports.items()}
