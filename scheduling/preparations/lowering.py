"""Steps as a chain of plain SELECTs, which every warehouse runs alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from scheduling.errors import Failure
from scheduling.preparations import operators, steps, syntax
from scheduling.preparations.operators import Operator
from scheduling.preparations.pipes import StepError
from scheduling.preparations.steps import Step, listed
from scheduling.targets import quote_identifier as quote
from scheduling.tokens import text_of, tokenize

VALID = "formbeat_valid"

# Asks a warehouse for the names of a query's columns.
ColumnsOf = Callable[[str], Sequence[str]]


class _Misfit(Failure):
    """A step does not fit what comes before it. A warehouse's own Failure may be about any earlier step."""


@dataclass(frozen=True)
class Stage:
    name: str
    query: str
    rule: str = ""  # if there is one, the stage's VALID column says which rows keep to it

    @property
    def rejected(self) -> str:
        """The rows that break its rule."""
        return f"SELECT * EXCEPT ({VALID}) FROM {self.name} WHERE NOT {VALID}"


def with_stages(stages: Sequence[Stage], query: str) -> str:
    chain = ",\n".join(f"{stage.name} AS (\n{stage.query}\n)" for stage in stages)
    return f"WITH {chain}\n{query}" if stages else query


class Chain:
    """A query that grows a step at a time.

    Joins and filters wait in the FROM and WHERE clauses, where table aliases still mean something,
    until a step needs a select list. That ends a stage, and the next one reads from it.
    """

    def __init__(self, opening: str, columns_of: ColumnsOf) -> None:
        self.stages: list[Stage] = []
        self._columns_of = columns_of
        self._columns: list[str] | None = None  # None until a step needs them
        self._conditions: list[str] = []
        self._alias = ""
        self._order = ""  # of an ORDER BY just before
        self._order_lost = False
        first, *rest = tokenize(opening)
        self._from = text_of(opening, rest) if first.word == "FROM" else f"(\n{opening}\n)"
        self.source = self._from
        if len(rest) > 2 and rest[-2].word == "AS" and all(token.word != "JOIN" for token in rest):
            self._alias = rest[-1].text

    @property
    def output(self) -> str:
        """The rows so far, as a SELECT on the stages."""
        return self._select("*")

    @property
    def query(self) -> str:
        """The rows so far, as a query that stands alone."""
        return with_stages(self.stages, self.output + self._order)

    @property
    def columns(self) -> list[str]:
        if self._columns is None:
            self._columns = list(self._columns_of(self.query))
        return self._columns

    def extend(self, checked_steps: Iterable[Step]) -> None:
        for index, step in enumerate(checked_steps):
            try:
                self._add(step)
            except _Misfit as misfit:
                raise StepError(index, str(misfit)) from None

    def validate(self, condition: str, *, rule: str) -> None:
        """Keep the rows for which a condition is true, and mark the rest as breaking a rule."""
        self._end_stage(self._select(f"*, IFNULL({condition}, FALSE) AS {VALID}"), rule=rule)
        self._conditions = [VALID]
        self._end_stage(self._select(f"* EXCEPT ({VALID})"))

    def require(self, columns: Iterable[str]) -> None:
        known = {name.lower() for name in self.columns}
        if missing := [name for name in columns if name.lower() not in known]:
            raise _Misfit(
                f"There is no column “{missing[0]}” here. The columns are {', '.join(self.columns)}."
            )

    def _add(self, step: Step) -> None:
        operator = operators.read(step.sql)
        if operator.name != "LIMIT":
            self._order_lost |= bool(self._order)
            self._order = ""
        match step:
            case steps.Validate():
                self.validate(operator.body, rule=operator.body)
            case steps.Cast(column, type_name):
                self.require([column])
                cast = f"SAFE_CAST({quote(column)} AS {type_name})"
                rule = f"{column} can be cast to {type_name}"
                self.validate(f"{quote(column)} IS NULL OR {cast} IS NOT NULL", rule=rule)
                self._apply(Operator("SET", "", {column: cast}))
            case steps.Deduplicate(keys, order_by) if keys:
                self.require(filter(None, [*keys, order_by]))
                self._apply(operator)
            case steps.Join():
                self.require(step.keys)
                shared = {key.lower() for key in step.keys}
                others = [name for name in self.columns if name.lower() not in shared]
                self._join(operator.body)
                self._reshape(listed(joined := [*step.keys, *others, *step.columns]), joined)
            case _:
                self._apply(operator)

    def _apply(self, operator: Operator) -> None:
        body = operator.body
        match operator.name:
            case "WHERE" if syntax.has_window(body):
                self._end_stage(f"{self.output}\nQUALIFY {body}")
            case "WHERE":
                self._conditions.append(f"({body})")
            case "EXTEND":
                self._reshape(f"*, {body}", [*self.columns, *operator.columns], alias=self._alias)
            case "SET" | "RENAME" | "DROP":
                self._edit_columns(operator)
            case "DISTINCT":
                self._end_stage(self._select("DISTINCT *"))
            case "SELECT":
                self._reshape(body, None)
            case "AGGREGATE":
                groups = ", ".join(str(number + 1) for number in range(operator.groups))
                self._reshape(body, None, tail=f"\nGROUP BY {groups}" if groups else "")
            case "JOIN":
                self._join(body)
            case "AS":
                self._alias = body.strip("`")
                self._end_stage(self.output)
            case "ORDER BY":
                self._order, self._order_lost = f"\nORDER BY {body}", False
            case "LIMIT":
                if self._order_lost:
                    raise _Misfit("Put LIMIT straight after its ORDER BY.")
                self._end_stage(f"{self.output}{self._order}\nLIMIT {body}")
                self._order, self._order_lost = "", bool(self._order)

    def _edit_columns(self, operator: Operator) -> None:
        self.require(operator.columns)
        edits = {name.lower(): value for name, value in operator.columns.items()}
        if operator.name == "SET":
            changes = ", ".join(
                f"{edits[name.lower()]} AS {quote(name)}" for name in self.columns if name.lower() in edits
            )
            self._reshape(f"* REPLACE ({changes})", self.columns)
        elif operator.name == "DROP":
            kept = [name for name in self.columns if name.lower() not in edits]
            if not kept:
                raise _Misfit("This would drop every column.")
            self._reshape(f"* EXCEPT ({listed(operator.columns)})", kept)
        else:
            names = {name: edits.get(name.lower(), name) for name in self.columns}
            items = (
                quote(old) if old == new else f"{quote(old)} AS {quote(new)}" for old, new in names.items()
            )
            self._reshape(", ".join(items), list(names.values()))

    def _join(self, join: str) -> None:
        if self._conditions:
            self._end_stage(self.output)
        self._from += f"\n{join}"
        self._alias, self._columns = "", None

    def _reshape(self, items: str, columns: list[str] | None, *, tail: str = "", alias: str = "") -> None:
        """End a stage with other columns. An alias goes on meaning the old values, so it is dropped."""
        lowered = [name.lower() for name in columns or ()]
        if repeated := [name for name in columns or () if lowered.count(name.lower()) > 1]:
            raise _Misfit(f"There is already a column named “{repeated[0]}”.")
        self._alias, self._columns = alias, columns
        self._end_stage(self._select(items) + tail)

    def _select(self, items: str) -> str:
        where = f"\nWHERE {' AND '.join(self._conditions)}" if self._conditions else ""
        return f"SELECT {items}\nFROM {self._from}{where}"

    def _end_stage(self, query: str, *, rule: str = "") -> None:
        stage = Stage(f"formbeat_stage_{len(self.stages) + 1}", query, rule)
        self.stages.append(stage)
        self._from = f"{stage.name} AS {quote(self._alias)}" if self._alias else stage.name
        self._conditions = []
