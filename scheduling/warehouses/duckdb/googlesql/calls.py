"""Function calls: built-in, aggregate, analytic and user-defined."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from scheduling.errors import Failure

from . import routines
from .catalog import dotted_name
from .coercion import coerce, typed_literal
from .expressions import arguments, member, parameter
from .ordering import order_by, row_count, window_clauses, window_sql
from .predicates import require_groupable
from .refusals import Unsupported
from .scope import EXPRESSION_RULES, Scope, translates
from .signatures import AGGREGATE, ANALYTIC, SCALAR, call, match, part
from .types import INT64, PART, TIMESTAMP
from .values import PLACEHOLDER, Value, fill, literal, struct

# In an aggregate's template, double brackets mark the calls that take DISTINCT, ORDER BY and OVER.
AGGREGATE_CALL = re.compile(r"(\w+)\[\[(.*?)\]\]")
COLLECTING = ("ARRAY_AGG", "ARRAY_CONCAT_AGG", "STRING_AGG")
TAKING_NULLS = (
    "APPROX_QUANTILES",
    "ARRAY_AGG",
    "FIRST_VALUE",
    "LAST_VALUE",
    "NTH_VALUE",
    "PERCENTILE_CONT",
    "PERCENTILE_DISC",
)
BUILT_IN_PREFIXES = ("AEAD.", "AI.", "HLL_COUNT.", "KEYS.", "KLL_QUANTILES.", "ML.", "NET.")
CURRENT = {
    "CURRENT_DATE": "DATE",
    "CURRENT_DATETIME": "DATETIME",
    "CURRENT_TIME": "TIME",
    "CURRENT_TIMESTAMP": "TIMESTAMP",
}


@translates(EXPRESSION_RULES, exp.CurrentDate, exp.CurrentDatetime, exp.CurrentTime, exp.CurrentTimestamp)
def current_without_parentheses(node: exp.Func, scope: Scope) -> Value:
    return _current(node.sql_name(), [], scope)


def _current(name: str, zone: list[Value], scope: Scope) -> Value:
    return call(CURRENT[name], typed_literal(str(scope.now), TIMESTAMP), *zone)


@translates(EXPRESSION_RULES, exp.Extract)
def extract(node: exp.Extract, scope: Scope) -> Value:
    moment, unit = node.expression, _part(node.this)
    if isinstance(moment, exp.AtTimeZone):
        instant = coerce(scope.value(moment.this), TIMESTAMP, "before AT TIME ZONE")
        value = call("DATETIME", instant, scope.value(moment.args["zone"]))
    else:
        value = scope.value(moment)
    if unit.constant in ("DATE", "DATETIME", "TIME"):
        return call(unit.constant, value)
    return call("EXTRACT", value, unit)


def _part(node: exp.Expr) -> Value:
    inner = f"({node.expressions[0].name})" if isinstance(node, exp.Anonymous) and node.expressions else ""
    if isinstance(node, exp.Literal):
        raise Failure(f"Expected a keyword, such as DAY, but found {node.sql('bigquery')}.")
    return part((node.name + inner).upper())


@translates(EXPRESSION_RULES, exp.Dot)
def dot(node: exp.Dot, scope: Scope) -> Value:
    if isinstance(node.expression, exp.Anonymous):
        return function(node, scope)
    if isinstance(node.this, exp.Parameter) and isinstance(node.this.this, exp.Parameter):
        return parameter(node, scope)
    if not isinstance(node.expression, exp.Identifier):
        raise Unsupported(node)
    return member(scope.value(node.this), node.expression.name)


@translates(EXPRESSION_RULES, exp.Window)
def analytic(node: exp.Window, scope: Scope) -> Value:
    if not isinstance(node.this, exp.Anonymous | exp.Dot):
        raise Unsupported(node)
    scope.uses.windows += 1
    name, clauses = dotted_name(node.this).upper(), window_clauses(node, scope)
    if name in ANALYTIC:
        is_percentile = name.startswith("PERCENTILE")
        if name != "ROW_NUMBER" and is_percentile == ("order" in clauses):
            raise Failure(f"The window of {name} {'takes no' if is_percentile else 'needs an'} ORDER BY.")
        if "spec" in clauses and not name.endswith("_VALUE"):
            raise Failure(f"The window of {name} takes no ROWS or RANGE.")
    return function(node.this, scope, over=f" OVER ({window_sql(clauses, scope)})")


@translates(EXPRESSION_RULES, exp.Anonymous)
def function(node: exp.Expr, scope: Scope, *, over: str = "", only_where: str = "") -> Value:
    written = dotted_name(node)
    nodes = (node.expression if isinstance(node, exp.Dot) else node).expressions
    name = written.upper().removeprefix("SAFE.")
    safe = name != written.upper()
    if name in AGGREGATE or (over and name in ANALYTIC):
        if safe:
            raise Unsupported(f"SAFE.{name}")
        return _aggregate(name, nodes, scope, over, only_where)
    if over or only_where or name in ANALYTIC:
        raise (
            Failure(f"{name} needs an OVER clause.")
            if name in ANALYTIC
            else Unsupported(f"{name} as an aggregate")
        )
    if name == "STRUCT":
        return struct(scope.values(nodes))
    if name in CURRENT:
        return _current(name, scope.values(nodes), scope)
    if name in SCALAR:
        return _scalar(name, nodes, scope, safe=safe)
    key = scope.catalog.key(written, scope.project, is_routine=True)
    if safe or name.startswith(BUILT_IN_PREFIXES) or (key.is_temporary and not scope.catalog.get(key)):
        raise Unsupported(f"the function {written}")
    return routines.call_function(key, scope.values(nodes), scope)


def _scalar(name: str, nodes: list[exp.Expr], scope: Scope, *, safe: bool) -> Value:
    named = {node.name.lower(): scope.value(node.expression) for node in nodes if isinstance(node, exp.Kwarg)}
    keywords = {
        index
        for signature in SCALAR[name]
        for index, declared in enumerate(signature.parameters)
        if declared.type == PART
    }
    values: list[Value] = []
    for node in nodes[: len(nodes) - len(named)]:
        if isinstance(node, exp.Alias | exp.Kwarg):
            raise Failure(f"Syntax error in the arguments of {name}, at {node.sql('bigquery')}")
        values += [_part(node)] if len(values) in keywords else arguments([node], scope)
    return call(name, *values, named=named, safe=safe)


@dataclass
class Modifiers:
    """What may follow an aggregate's arguments. sqlglot wraps the last argument in them."""

    arguments: list[exp.Expr] = field(default_factory=list)
    clauses: dict[type[exp.Expr], exp.Expr] = field(default_factory=dict)

    def collect(self, nodes: list[exp.Expr]) -> "Modifiers":
        for node in nodes:
            while isinstance(
                node, exp.Limit | exp.Order | exp.IgnoreNulls | exp.RespectNulls | exp.HavingMax
            ):
                self.clauses[type(node)] = node
                node = node.this
            if isinstance(node, exp.Distinct):
                self.clauses[exp.Distinct] = node
                self.collect(node.expressions)
            else:
                self.arguments.append(node)
        return self


def _aggregate(name: str, nodes: list[exp.Expr], scope: Scope, over: str, only_where: str) -> Value:
    modifiers = Modifiers().collect(nodes)
    clauses, uses = modifiers.clauses, scope.uses
    columns, outer_columns = uses.columns, uses.outer_columns
    counts_rows = name == "COUNT" and [type(node) for node in modifiers.arguments] == [exp.Star]
    values = [literal(1)] if counts_rows else scope.values(modifiers.arguments)
    if having := clauses.pop(exp.HavingMax, None):
        if name != "ANY_VALUE":
            raise Unsupported(f"HAVING MAX or MIN in {name}")
        name, values = "MAX_BY" if having.args["max"] else "MIN_BY", [*values, scope.value(having.expression)]
    _check_modifiers(name, clauses, over)
    found = match(name, AGGREGATE.get(name) or ANALYTIC[name], values)
    values = found.arguments
    if not over:
        uses.aggregates += 1
        if uses.columns == columns and uses.outer_columns > outer_columns:
            # DuckDB would aggregate the outer query's rows, unless the call uses a column of this one.
            anchor = scope.source.columns[0].sql if scope.source.columns else None
            if not anchor:
                raise Failure(f"{name} needs a FROM clause.")
            only_where = f"({anchor} IS NULL OR {anchor} IS NOT NULL)"
    if exp.Distinct in clauses:
        require_groupable(values[0].type, f"{name}(DISTINCT)")

    tail, filters = "", [only_where] if only_where else []
    if order := clauses.get(exp.Order):
        tail = f" ORDER BY {order_by(order.expressions, scope.value)}"
    elif name in COLLECTING and scope.source.position and not over and exp.Distinct not in clauses:
        tail = f" ORDER BY {scope.source.position}"
    if name in AGGREGATE and (exp.IgnoreNulls in clauses or name in COLLECTING[1:]):
        filters.append(f"{values[0].sql} IS NOT NULL")
    elif exp.IgnoreNulls in clauses and not name.startswith("PERCENTILE"):
        tail = " IGNORE NULLS"
    after = (f" FILTER (WHERE {' AND '.join(filters)})" if filters else "") + over

    def finish(function_name: str, listed: str) -> str:
        listed = PLACEHOLDER.sub(lambda place: values[int(place[1])].sql, listed)
        sql = f"{function_name}({'DISTINCT ' * (exp.Distinct in clauses)}{listed}{tail}){after}"
        limit = clauses.get(exp.Limit)
        return f"list_slice({sql}, 1, {row_count(limit.expression, scope)})" if limit else f"({sql})"

    return Value(_fill_aggregate(found.template, values, finish), found.result)


def _fill_aggregate(template: str, values: list[Value], finish: Callable[[str, str], str]) -> str:
    """Each aggregate call becomes one more argument of the expression around it."""
    calls = list(dict.fromkeys(AGGREGATE_CALL.findall(template)))
    outer = AGGREGATE_CALL.sub(lambda found: f"${len(values) + calls.index(found.groups())}", template)
    finished = [Value(finish(*found), INT64) for found in calls]
    used = PLACEHOLDER.findall(outer)
    unused = literal(0)
    return fill(outer, *(value if str(n) in used else unused for n, value in enumerate(values)), *finished)


def _check_modifiers(name: str, clauses: dict[type[exp.Expr], exp.Expr], over: str) -> None:
    if (exp.Order in clauses or exp.Limit in clauses) and (over or name not in COLLECTING):
        raise Failure(f"{name} takes no ORDER BY or LIMIT among its arguments here.")
    if (exp.IgnoreNulls in clauses or exp.RespectNulls in clauses) and name not in TAKING_NULLS:
        raise Failure(f"{name} takes no IGNORE NULLS or RESPECT NULLS.")
    if exp.RespectNulls in clauses and name.startswith(("PERCENTILE", "APPROX")):
        raise Unsupported(f"RESPECT NULLS in {name}")
