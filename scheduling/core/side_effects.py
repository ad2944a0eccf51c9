"""The tables that custom SQL writes, as far as its text tells."""

import re
from collections.abc import Iterable
from contextlib import suppress

from scheduling.core.errors import Failure
from scheduling.core.graph import Action, Graph
from scheduling.core.sql_tokens import text_of, tokenize
from scheduling.core.targets import Target

OPERATIONS = ("preOps", "postOps", "incrementalPreOps", "incrementalPostOps")
# A name with no dot is a temporary table's, or a keyword, as in MERGE's "UPDATE SET".
WRITE = re.compile(
    r"""\b(?: INSERT(?:\s+INTO)? | UPDATE | DELETE(?:\s+FROM)? | MERGE(?:\s+INTO)?
          | (?:TRUNCATE|DROP|ALTER|CREATE|REPLACE)\s+TABLE(?:\s+IF(?:\s+NOT)?\s+EXISTS)? )
        \s+ ([\w`-]+ (?:\.[\w`-]+)+)""",
    re.IGNORECASE | re.VERBOSE,
)
VIEW_CHANGE = re.compile(
    r"""\b(?:DROP|ALTER|CREATE|REPLACE) (?:\s+MATERIALIZED)? \s+VIEW (?:\s+IF(?:\s+NOT)?\s+EXISTS)?
        \s+ ([\w`-]+ (?:\.[\w`-]+)+)""",
    re.IGNORECASE | re.VERBOSE,
)


def operations_of(action: Action) -> list[str]:
    """Its pre- and post-operations."""
    return [block for part in OPERATIONS for block in action.definition.get(part, ())]


def written_by_custom_sql(action: Action, graph: Graph) -> set[str]:
    return written_in(_custom_sql(action), graph)


def changed_by_custom_sql(actions: Iterable[Action], graph: Graph) -> set[str]:
    """Views as well as tables. A run is refused over these, so what is commented out does not count."""
    enabled = [action for action in actions if not action.disabled]
    blocks = [_without_comments(block) for action in enabled for block in _custom_sql(action)]
    return written_in(blocks, graph) | _named(VIEW_CHANGE, blocks, graph)


def written_in(blocks: Iterable[str], graph: Graph) -> set[str]:
    return _named(WRITE, blocks, graph)


def _custom_sql(action: Action) -> list[str]:
    return [*operations_of(action), *action.definition.get("queries", ())]


def _without_comments(sql: str) -> str:
    if not re.search(r"--|#|/\*", sql):
        return sql
    with suppress(Failure):  # SQL that can't be read is searched as it is
        return text_of(sql, tokenize(sql))
    return sql


def _named(pattern: re.Pattern[str], blocks: Iterable[str], graph: Graph) -> set[str]:
    names = {name.replace("`", "") for block in blocks for name in pattern.findall(block)}
    return {graph.full_name(Target.parse(name)) for name in names}
