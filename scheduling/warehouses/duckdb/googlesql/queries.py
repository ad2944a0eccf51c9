"""SELECT."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from scheduling.errors import Failure

from .aggregation import COLLECTING
from .coercion import condition
from .expressions import path
from .ordering import limit_sql, order_by, selected, sort_key
from .predicates import require_groupable
from .refusals import Unsupported, allow_only, as_written
from .scope import QUERY_RULES, Query, Scope, Source, select_list, translates
from .set_operations import with_clause
from .sources import from_clause
from .values import Value, find, struct, typed_sql

ROW_CLAUSES = ["where", "group", "having", "qualify", "order"]
CLAUSES = ["with_", "kind", "distinct", "expressions", "from_", "joins", "windows", "limit", "offset"]
GROUPING_SETS: dict[type[exp.Expr], str] = {
    exp.Rollup: "ROLLUP",
    exp.Cube: "CUBE",
    exp.GroupingSets: "GROUPING SETS",
    exp.Tuple: "",
}


class Item(NamedTuple):
    """A column of the select list."""

    value: Value
    node: exp.Expr | None = None
    is_key: bool = True  # for GROUP BY ALL: it reads a column, and does not aggregate


@translates(QUERY_RULES, exp.Select)
def select(node: exp.Select, outer: Scope) -> Query:
    allow_only(node, *CLAUSES, *ROW_CLAUSES)
    clause = node.args.get
    _check_clauses(node)
    head, outer = with_clause(node, outer)
    source = (
        from_clause(node.args["from_"].this, clause("joins") or [], outer) if clause("from_") else Source()
    )
    if _collects_in_order(node, source):
        source = source.numbered()
    scope = outer.inner(source)
    scope.windows = {window.name.lower(): window for window in clause("windows") or []}
    items = select_items(node.expressions, scope)
    columns = [item.value for item in items]
    later = scope.seeing(columns) if any(map(clause, ("having", "qualify", "order"))) else scope

    sql = f" FROM {source.sql}" if source.sql else ""
    if where := clause("where"):
        sql += f" WHERE {condition(scope.value(where.this), 'WHERE')}"
    output = output_columns(columns, clause("kind"))
    if group := clause("group"):
        sql += _group_by(group, items, scope, by_position=output is columns)
    for name in ("having", "qualify"):
        if test := clause(name):
            sql += f" {name.upper()} {condition(later.value(test.this), name.upper())}"
    if distinct := clause("distinct"):
        _check_distinct(node, columns, later)
    sql += _order(node, columns, later) + limit_sql(clause("limit"), clause("offset"), outer)
    sql = f"{head}SELECT {'DISTINCT ' if distinct else ''}{select_list(output)}{sql}"
    if group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        output = [Value(column.sql, column.type, column.name) for column in output]  # a literal may turn NULL
    return Query(sql, output, is_value_table=bool(clause("kind")))


def _check_clauses(node: exp.Select) -> None:
    """sqlglot takes the clauses in any order, and keeps them in the order written."""
    written = [name for name, clause in node.args.items() if clause and name in ROW_CLAUSES]
    if written != sorted(written, key=ROW_CLAUSES.index):
        raise Failure("Syntax error: the order of clauses is WHERE, GROUP BY, HAVING, QUALIFY, ORDER BY")
    if not node.args.get("from_") and set(written) - {"order"}:
        raise Failure("A query without FROM can't have WHERE, GROUP BY, HAVING or QUALIFY.")


def _check_distinct(node: exp.Select, columns: list[Value], scope: Scope) -> None:
    allow_only(node.args["distinct"])
    for column in columns:
        require_groupable(column.type, "SELECT DISTINCT")
    written = [item.unalias() for item in node.expressions]

    def is_left_out(part: exp.Expr) -> bool:
        if part in written or isinstance(part, exp.Query | exp.Window):
            return False
        if isinstance(part, exp.Column) and (scope.source.find(part.parts[0].name)):
            sql = scope.value(part).sql
            return not any(column.sql in sql for column in columns)
        return any(map(is_left_out, part.iter_expressions()))

    if node.args.get("order") and is_left_out(node.args["order"]):
        raise Failure("After SELECT DISTINCT, ORDER BY can use only what is in the select list.")


def _order(node: exp.Select, columns: list[Value], scope: Scope) -> str:
    if order := node.args.get("order"):
        return f" ORDER BY {order_by(order.expressions, lambda key: sort_key(key, columns, scope))}"
    # BigQuery promises no order for an array's elements, but keeps theirs, and queries count on that.
    position = scope.source.position
    if not position or node.args.get("group") or scope.uses.aggregates:
        return ""
    if not node.args.get("distinct"):
        return f" ORDER BY {position}"
    numbers = ", ".join(str(number + 1) for number in range(1 if node.args.get("kind") else len(columns)))
    return "" if scope.uses.windows else f" GROUP BY {numbers} ORDER BY min({position})"


def _collects_in_order(node: exp.Select, source: Source) -> bool:
    """BigQuery gathers a small subquery's rows in their order, where DuckDB's threads would shuffle them."""
    if not source.query_alias:
        return False
    calls = (call for item in node.expressions for call in item.find_all(exp.Anonymous))
    return any(
        call.name.upper() in (*COLLECTING, "ANY_VALUE") and not call.find(exp.Order, exp.Distinct)
        for call in calls
    )


def output_columns(columns: list[Value], kind: str | None) -> list[Value]:
    if kind == "VALUE" and len(columns) != 1:
        raise Failure("SELECT AS VALUE must have exactly one column.")
    return [struct(columns)] if kind == "STRUCT" else columns


def select_items(nodes: Sequence[exp.Expr], scope: Scope) -> list[Item]:
    items, uses = [], scope.uses
    for node in nodes:
        if isinstance(node, exp.Star | exp.Column | exp.Dot) and node.is_star:
            items += [Item(value) for value in _star(node, scope)]
            continue
        columns, summaries = uses.columns, uses.aggregates + uses.windows
        value = scope.value(node)
        is_key = uses.columns > columns and uses.aggregates + uses.windows == summaries
        items.append(Item(value, node.unalias(), is_key))
    if not items:
        raise Failure("A select list must have at least one column.")
    return items


def _star(node: exp.Expr, scope: Scope) -> list[Value]:
    if isinstance(node, exp.Star):
        if not scope.source.sql:
            raise Failure("SELECT * must have a FROM clause.")
        star, columns = node, scope.source.columns
    elif isinstance(node, exp.Column):
        star, columns = node.this, path([part.name for part in node.parts[:-1]], scope).fields()
    else:
        star, columns = node.expression, scope.value(node.this).fields()
    allow_only(star, "except_", "replace")
    if sum(column.is_volatile for column in columns) > 1:
        raise Unsupported(".* on a random value; compute it in a subquery first")
    columns = without(columns, [name.name for name in star.args.get("except_") or []])
    return replacing(columns, scope.values(star.args.get("replace") or []))


def without(columns: list[Value], names: list[str]) -> list[Value]:
    _require_columns(columns, names)
    dropped = {name.lower() for name in names}
    return [column for column in columns if column.name.lower() not in dropped]


def replacing(columns: list[Value], replacements: list[Value]) -> list[Value]:
    _require_columns(columns, [value.name for value in replacements])
    return [find(replacements, column.name) or column for column in columns]


def _require_columns(columns: list[Value], names: list[str]) -> None:
    known = {column.name.lower() for column in columns}
    for name in names:
        if name.lower() not in known:
            raise Failure(f"Unrecognized name: {name}, or it is listed twice")
        known.remove(name.lower())


def _group_by(group: exp.Group, items: list[Item], scope: Scope, *, by_position: bool) -> str:
    allow_only(group, "expressions", "all")
    columns = [item.value for item in items]

    def key_sql(value: Value) -> str:
        require_groupable(value.type, "GROUP BY")
        if by_position and value in columns:
            return str(columns.index(value) + 1)
        return f"CAST({typed_sql(value)} AS {value.type.sql})" if value.is_literal else value.sql

    def key(node: exp.Expr) -> str:
        if type(node) in GROUPING_SETS:
            return f"{GROUPING_SETS[type(node)]}({', '.join(map(key, node.expressions))})"
        node = node.this if isinstance(node, exp.Paren) else node
        # Translating an expression again would give its subqueries other aliases, and so another text.
        repeated = next((item.value for item in items if item.node == node), None)
        return key_sql(selected(node, columns) or repeated or scope.value(node))

    _refuse_overlapping_sets(group)
    if group.args.get("all"):
        keys = [key_sql(item.value) for item in items if item.is_key]
    else:
        keys = [key(node) for node in group.expressions]
    return f" GROUP BY {', '.join(keys) or '()'}"


def _refuse_overlapping_sets(group: exp.Group) -> None:
    """With ROLLUP(a, a + 1), BigQuery takes a selected a + 1 from the first key, and DuckDB the second."""
    keys = [key for sets in group.find_all(*GROUPING_SETS) for key in sets.expressions]
    for key in keys:
        read = list(key.find_all(exp.Column))
        computed = type(key) not in (exp.Column, exp.Paren, *GROUPING_SETS)
        if computed and read and all(column in keys for column in read):
            raise Unsupported(f"grouping sets of both {as_written(key)} and its columns; use an alias")
