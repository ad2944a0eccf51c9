"""Running graphs on a real warehouse, with a journal that is kept in memory."""

import tempfile
import uuid
from pathlib import Path

from scheduling.engines.base import ActionReport, Run, Source
from scheduling.engines.builtin import runner
from scheduling.engines.builtin.compiler import compile_project
from scheduling.engines.builtin.project import read_folder
from scheduling.graph import Graph, Selection
from scheduling.targets import Target
from tests.support.git import SETTINGS, shared_cache, write_files


def target(name):
    return Target("shop", "analytics", name)


def compile_folder(folder, **overrides):
    compilation = compile_project(lambda: read_folder(folder), overrides, shared_cache())
    assert not compilation.errors
    return compilation.graph


def compile_files(files, **overrides):
    """Compile a project that has these files in its definitions folder."""
    definitions = {f"definitions/{name}": content for name, content in files.items()}
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), {"workflow_settings.yaml": SETTINGS, **definitions})
        return compile_folder(Path(folder), **overrides)


def action(name, *, after=(), **definition):
    """An entry of a compiled graph."""
    dependencies = [target(each).as_json() for each in after]
    return {"target": target(name).as_json(), "dependencyTargets": dependencies, **definition}


def table(name, query="SELECT 1 AS n", **definition):
    return action(name, **{"type": "table", "query": query, **definition})


def graph_of(*tables, **sections):
    return {"projectConfig": {"defaultDatabase": "shop"}, "tables": list(tables), **sections}


class MemoryRun:
    """A run and its journal. Each `advance` goes on from what the journal holds."""

    def __init__(self, compiled, selection=None, **options):
        self.graph = Graph(compiled)
        self.actions = self.graph.select(selection or Selection())
        self.options = {"key": uuid.uuid4().hex, **options}
        self.reports = {each.target: ActionReport(each.target) for each in self.actions}
        self.writes = []
        self.cancelled = False

    def advance(self, warehouse):
        run = Run(
            graph=self.graph,
            actions=self.actions,
            reports=dict(self.reports),
            source=Source("main"),
            **self.options,
        )
        runner.advance(run, warehouse, self)
        return self

    def record(self, reports):
        self.writes.append(list(reports))
        self.reports |= {report.target: report for report in reports}

    def cancel_requested(self):
        return self.cancelled

    def __getitem__(self, name):
        [report] = [report for each, report in self.reports.items() if each.name == name]
        return report

    @property
    def states(self):
        return {each.name: report.state for each, report in self.reports.items()}

    @property
    def errors(self):
        return {each.name: report.error for each, report in self.reports.items() if report.error}


def run_cleanly(compiled, warehouse, **options):
    run = MemoryRun(compiled, **options).advance(warehouse)
    assert run.errors == {}
    return run


def rows(warehouse, name, columns="*"):
    """A table's rows as tuples, in a fixed order."""
    found = warehouse.query(f"SELECT {columns} FROM {target(name).sql}")
    return sorted((tuple(row.values()) for row in found), key=repr)


class Watched:
    """A real warehouse that notes its jobs, and lets a test step in before and after each."""

    def __init__(self, warehouse, *, before=None, after=None):
        self.warehouse = warehouse
        self.before = before
        self.after = after
        self.jobs = []

    def __getattr__(self, name):
        return getattr(self.warehouse, name)

    def run(self, job):
        self.jobs.append(job)
        if self.before:
            self.before(job)
        result = self.warehouse.run(job)
        if self.after:
            self.after(job)
        return result
