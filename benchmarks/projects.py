"""The generated work, in the form that each tool takes."""

import random
from collections.abc import Callable
from typing import NamedTuple

from tests.support.git import SETTINGS

LAYERS = 10
ROWS = 100
SOURCE = "SELECT id, id * {number} AS amount FROM {rows}"
JOIN = "SELECT a.id, a.amount + b.amount + {number} AS amount FROM {0} AS a JOIN {1} AS b ON a.id = b.id"
GOOGLESQL_ROWS = f"UNNEST(GENERATE_ARRAY(1, {ROWS})) AS id"
DUCKDB_ROWS = f"generate_series(1, {ROWS}) AS numbers(id)"
CLOCK = '(name) => publish(name, {type: "table", tags: [name]}).query("SELECT CURRENT_TIMESTAMP() AS moment")'


class Table(NamedTuple):
    number: int
    layer: int
    parents: list[str]

    @property
    def name(self) -> str:
        return f"t{self.number}"

    def query(self, *, rows: str, ref: Callable[[str], str], edition: int = 0) -> str:
        template = JOIN if self.parents else SOURCE
        return template.format(*map(ref, self.parents), number=self.number + edition, rows=rows)


def layered(count: int) -> list[Table]:
    """Each table past the first layer joins two from the layer before."""
    choose, width = random.Random(count), count // LAYERS
    tables: list[Table] = []
    for number in range(count):
        layer = number // width
        parents = choose.sample(tables[(layer - 1) * width : layer * width], 2) if layer else []
        tables.append(Table(number, layer, [parent.name for parent in parents]))
    return tables


def for_dataform(tables: list[Table], *, edition: int = 0) -> dict[str, str]:
    """A file for each table. Another edition has other SQL in every one."""
    files = {"workflow_settings.yaml": SETTINGS}
    for table in tables:
        config = f'config {{ type: "table", tags: ["{table.name}", "layer{table.layer}"] }}'
        query = table.query(rows=GOOGLESQL_ROWS, ref='${{ref("{}")}}'.format, edition=edition)
        files[f"definitions/layer{table.layer}/{table.name}.sqlx"] = f"{config}\n{query}\n"
    return files


def for_dbt(tables: list[Table]) -> dict[str, str]:
    return {
        f"models/layer{table.layer}/{table.name}.sql": table.query(
            rows=DUCKDB_ROWS, ref='{{{{ ref("{}") }}}}'.format
        )
        for table in tables
    }


def for_duckdb(tables: list[Table]) -> list[list[str]]:
    """The statements of each layer."""
    layers: list[list[str]] = [[] for _ in range(LAYERS)]
    for table in tables:
        query = table.query(rows=DUCKDB_ROWS, ref=str)
        layers[table.layer].append(f"CREATE OR REPLACE TABLE {table.name} AS {query}")
    return layers


def clocks(names: list[str]) -> dict[str, str]:
    """A table and a tag of each name. The table holds the moment at which its statement ran."""
    return {"workflow_settings.yaml": SETTINGS, "definitions/clocks.js": f"{names}.forEach({CLOCK})"}
