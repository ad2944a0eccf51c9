"""A compiled Dataform graph, and which of its actions a run selects.

Every engine hands over its graph in the shape of `dataform compile --json`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, Self

from scheduling.core.errors import Failure
from scheduling.core.targets import Target

Json = Mapping[str, Any]


class Kind(StrEnum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized view"
    INCREMENTAL = "incremental"
    OPERATIONS = "operations"
    ASSERTION = "assertion"
    DECLARATION = "declaration"
    NOTEBOOK = "notebook"
    DATA_PREPARATION = "data preparation"
    PROPERTY_GRAPH = "property graph"
    UNIT_TEST = "unit test"


SECTIONS = {
    "declarations": Kind.DECLARATION,
    "tables": Kind.TABLE,
    "operations": Kind.OPERATIONS,
    "assertions": Kind.ASSERTION,
    "notebooks": Kind.NOTEBOOK,
    "dataPreparations": Kind.DATA_PREPARATION,
    "propertyGraphs": Kind.PROPERTY_GRAPH,
}
TEST_SECTIONS = {"tests": Kind.UNIT_TEST}
RELATIONS = frozenset({Kind.TABLE, Kind.VIEW, Kind.MATERIALIZED_VIEW, Kind.INCREMENTAL})
# The parts of a definition that say how an action is built, beside its SQL.
CONFIGURATION = (
    "type",
    "uniqueKey",
    "bigquery",
    "protected",
    "disabled",
    "onSchemaChange",
    "materialized",
    "load",
    "incrementalStrategy",
    "where",
    "jitCode",
    "dataPreparationYaml",
    "notebookContents",
)


@dataclass(frozen=True, slots=True)
class Action:
    target: Target
    canonical_target: Target  # as it would be named without overrides
    kind: Kind
    file_path: str
    tags: tuple[str, ...]
    dependencies: tuple[Target, ...]
    disabled: bool
    definition: Json  # the compiler's whole entry for this action

    @classmethod
    def from_json(cls, definition: Json, kind: Kind) -> Self:
        if kind is Kind.TABLE:
            kind = Kind(definition.get("type", "table"))
        if kind is Kind.VIEW and definition.get("materialized"):
            kind = Kind.MATERIALIZED_VIEW
        if kind is Kind.UNIT_TEST and "target" not in definition:  # older cores give a test only a name
            definition = {**definition, "target": {"name": definition["name"].replace(".", "_")}}
        # The compiler applies overrides twice to a data preparation's `target`; `targets` is right.
        target = (definition.get("targets") or [definition["target"]])[0]
        return cls(
            target=Target.from_json(target),
            canonical_target=Target.from_json(definition.get("canonicalTarget", target)),
            kind=kind,
            file_path=definition.get("fileName", ""),
            tags=tuple(definition.get("tags", ())),
            dependencies=tuple(map(Target.from_json, definition.get("dependencyTargets", ()))),
            disabled=definition.get("disabled", False),
            definition=definition,
        )

    @property
    def writes(self) -> bool:
        """Whether running this action is known to write its target."""
        has_output = self.kind in RELATIONS or self.kind in (Kind.ASSERTION, Kind.DATA_PREPARATION)
        return not self.disabled and (has_output or self.definition.get("hasOutput", False))

    @property
    def outputs(self) -> list[Target]:
        """The names that running it lays claim to.

        Operations count even without an output. Nobody knows what they write, so another
        branch's copy must not run under the same name.
        """
        if self.disabled or self.kind is Kind.UNIT_TEST:
            return []
        return [*map(Target.from_json, self.definition.get("targets", ()))] or [self.target]

    @property
    def accumulates(self) -> bool:
        """Whether its table keeps what earlier runs wrote, so that running it again does not undo them."""
        if self.kind is Kind.DATA_PREPARATION:
            return "replace" not in self.definition.get("load", {"replace": {}})
        return self.kind is Kind.INCREMENTAL

    @property
    def appends(self) -> bool:
        """Whether it adds its query's rows even if the table has them already."""
        replaces_partitions = self.definition.get("incrementalStrategy") == "INSERT_OVERWRITE"
        return self.kind is Kind.INCREMENTAL and not (self.definition.get("uniqueKey") or replaces_partitions)

    @property
    def match_limits(self) -> list[str]:
        """The conditions that limit which of its rows an incremental run matches or replaces."""
        bigquery = self.definition.get("bigquery", {})
        limits = [bigquery.get("updatePartitionFilter"), *bigquery.get("incrementalPredicates", ())]
        return [text for text in limits if text]

    @property
    def may_append(self) -> bool:
        """For other dates than the usual ones: a row outside its limits is added again."""
        return self.appends or (self.kind is Kind.INCREMENTAL and bool(self.match_limits))

    def starts_afresh(self, *, full_refresh: bool) -> bool:
        """Whether running it leaves nothing of what its table held."""
        if self.kind is Kind.INCREMENTAL:
            return full_refresh and not self.protected
        return self.kind in RELATIONS or (self.kind is Kind.DATA_PREPARATION and not self.accumulates)

    @property
    def protected(self) -> bool:
        """Whether a full refresh spares this incremental table."""
        return self.definition.get("protected", False)

    @property
    def sql(self) -> dict[str, str]:
        """The action's compiled SQL, by the part that it plays."""
        get = self.definition.get
        parts = {
            "Pre-operations": get("preOps", []),
            "Query": get("queries") or [get("query", "")],
            "Tested query": [get("testQuery", "")],
            "Expected rows": [get("expectedOutputQuery", "")],
            "Post-operations": get("postOps", []),
            "Incremental pre-operations": get("incrementalPreOps", []),
            "Incremental query": [get("incrementalQuery", "")],
            "Incremental post-operations": get("incrementalPostOps", []),
        }
        joined = {part: "\n---\n".join(block.strip() for block in blocks) for part, blocks in parts.items()}
        return {part: sql for part, sql in joined.items() if sql}

    def as_lines(self) -> list[str]:
        """All that decides what it builds, as text to compare."""
        settings = [f"-- {key}: {self.definition[key]}" for key in CONFIGURATION if self.definition.get(key)]
        return settings + [
            line for part, sql in self.sql.items() for line in (f"-- {part}", *sql.splitlines())
        ]


@dataclass(frozen=True)
class Selection:
    """What to run. With no actions and no tags, that is everything."""

    actions: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    include_dependencies: bool = False
    include_dependents: bool = False
    unit_tests_only: bool = False  # the names and tags are then those of tests

    def is_same_as(self, other: "Selection") -> bool:
        """Whatever the order of the names."""
        return all(
            set(ours) == set(theirs) if isinstance(ours, tuple) else ours == theirs
            for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )


class Graph:
    """The actions that build something. Unit tests are no part of those, and have a graph of their own."""

    def __init__(self, compiled: Json, sections: Mapping[str, Kind] = SECTIONS) -> None:
        self.project_config: Json = compiled.get("projectConfig", {})
        self._tests = compiled.get("tests", ())
        actions = (
            Action.from_json(definition, kind)
            for section, kind in sections.items()
            for definition in compiled.get(section, ())
        )
        self.actions = {action.target: action for action in actions}
        if self._tests and sections is SECTIONS:
            self._drop_dependencies_on_tests()

    @cached_property
    def unit_tests(self) -> "Graph":
        return Graph({"projectConfig": self.project_config, "tests": self._tests}, TEST_SECTIONS)

    def part_for(self, selection: Selection) -> "Graph":
        """The graph that a selection chooses from."""
        return self.unit_tests if selection.unit_tests_only else self

    @cached_property
    def runnable(self) -> list[Action]:
        return [action for action in self.actions.values() if action.kind is not Kind.DECLARATION]

    @cached_property
    def tags(self) -> list[str]:
        return sorted(self._by_tag)

    @cached_property
    def dependents(self) -> Mapping[Target, list[Target]]:
        dependents: dict[Target, list[Target]] = {target: [] for target in self.actions}
        for action in self.actions.values():
            for dependency in action.dependencies:
                dependents.setdefault(dependency, []).append(action.target)
        return dependents

    def select(self, selection: Selection) -> list[Action]:
        """Dataform's rules: named and tagged actions, their dependencies, then dependents of them all."""
        if selection.unit_tests_only:
            return self.unit_tests.select(replace(selection, unit_tests_only=False))
        if not selection.actions and not selection.tags:
            return self.runnable
        chosen = {target for tag in selection.tags for target in self._by_tag.get(tag, ())}
        chosen.update(target for name in selection.actions if (target := self.find(name)))
        if selection.include_dependencies:
            chosen = self.upstream(chosen)
        if selection.include_dependents:
            chosen = self.downstream(chosen)
        return self.named(map(str, chosen))

    def named(self, names: Iterable[str]) -> list[Action]:
        """The runnable actions with exactly these names, in the graph's order."""
        places = sorted(self._places[name] for name in names if name in self._places)
        return [self.runnable[place] for place in places]

    @cached_property
    def tables(self) -> set[str]:
        return self.tables_written(self.runnable)

    def tables_written(self, actions: Iterable[Action]) -> set[str]:
        """The full names of what these actions write."""
        return {self.full_name(output) for action in actions for output in action.outputs}

    def full_name(self, target: Target) -> str:
        return str(
            target._replace(database=target.database or self.project_config.get("defaultDatabase", ""))
        )

    @cached_property
    def fingerprints(self) -> dict[Target, str]:
        """For each action, a digest of its own code and of all the code upstream."""
        digests: dict[Target, str] = {}
        order = TopologicalSorter({target: action.dependencies for target, action in self.actions.items()})
        for target in order.static_order():
            own = self.actions[target].as_lines() if target in self.actions else []
            upstream = sorted(digests[each] for each in self.dependencies_of(target))
            digests[target] = hashlib.sha256(repr((own, upstream)).encode()).hexdigest()[:32]
        return digests

    def unmatched(self, selection: Selection) -> list[str]:
        """The names and tags in a selection that this graph does not have."""
        part = self.part_for(selection)
        return [
            *(name for name in selection.actions if part.find(name) is None),
            *(tag for tag in selection.tags if tag not in part.tags),
        ]

    def find(self, name: str) -> Target | None:
        """Look up a full or shortened name: first as compiled, then as it would be without overrides."""
        for index in self._names:
            match index.get(name, []):
                case [target]:
                    return target
                case [_, _, *_] as targets:
                    raise Failure(f"“{name}” could mean {' or '.join(map(str, targets))}. Use the full name.")
        return None

    def compiled_name(self, name: str) -> str:
        """A selected name with this graph's overrides applied, or as it is if it names no one action."""
        try:
            return str(self.find(name) or name)
        except Failure:
            return name

    def dependencies_of(self, target: Target) -> tuple[Target, ...]:
        return self.actions[target].dependencies if target in self.actions else ()

    def upstream(self, targets: Iterable[Target]) -> set[Target]:
        """These targets and all that they depend on."""
        return _walk(targets, self.dependencies_of)

    def downstream(self, targets: Iterable[Target]) -> set[Target]:
        """These targets and all that depends on them."""
        return _walk(targets, lambda target: self.dependents.get(target, ()))

    def _drop_dependencies_on_tests(self) -> None:
        """With includeTestsInCompiledGraph a table depends on its tests, which would pass for sources."""
        tests = self.unit_tests.actions.keys() - self.actions.keys()
        for target, action in self.actions.items():
            if not tests.isdisjoint(action.dependencies):
                tables = tuple(each for each in action.dependencies if each not in tests)
                self.actions[target] = replace(action, dependencies=tables)

    @cached_property
    def _by_tag(self) -> Mapping[str, list[Target]]:
        targets = defaultdict(list)
        for action in self.runnable:
            for tag in action.tags:
                targets[tag].append(action.target)
        return targets

    @cached_property
    def _places(self) -> dict[str, int]:
        return {str(action.target): place for place, action in enumerate(self.runnable)}

    @cached_property
    def _names(self) -> list[Mapping[str, list[Target]]]:
        compiled: dict[str, list[Target]] = defaultdict(list)
        canonical: dict[str, list[Target]] = defaultdict(list)
        for action in self.runnable:
            for index, known_as in ((compiled, action.target), (canonical, action.canonical_target)):
                for name in {str(known_as), str(known_as._replace(database="")), known_as.name}:
                    index[name].append(action.target)
        return [compiled, canonical]


def _walk(start: Iterable[Target], neighbours: Callable[[Target], Iterable[Target]]) -> set[Target]:
    seen = set(start)
    frontier = list(seen)
    while frontier:
        found = set(neighbours(frontier.pop())) - seen
        seen |= found
        frontier += found
    return seen
