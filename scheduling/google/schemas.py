"""Convert between BigQuery's schemas and values and those of the Warehouse protocol."""

import base64
import json
import math
from collections.abc import Iterable
from datetime import date, time
from decimal import Decimal
from typing import Any

from google.cloud.bigquery import SchemaField

from scheduling.graph import Json
from scheduling.targets import quote_identifier
from scheduling.warehouses.base import Column, Metadata

LEGACY_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}


def columns_of(schema: Iterable[SchemaField]) -> tuple[Column, ...]:
    return tuple(Column(field.name, _type_of(field), field.description or "") for field in schema)


def documented(schema: Iterable[SchemaField], metadata: Metadata) -> list[Json]:
    """A schema with descriptions and policy tags added. Whatever else its fields have is kept."""

    def document(field: Json, parent: tuple[str, ...]) -> Json:
        path = (*parent, field["name"])
        changed = dict(field)
        if path in metadata.columns:
            changed["description"] = metadata.columns[path]
        if path in metadata.policy_tags:
            changed["policyTags"] = {"names": list(metadata.policy_tags[path])}
        if "fields" in field:
            changed["fields"] = [document(child, path) for child in field["fields"]]
        return changed

    return [document(field.to_api_repr(), ()) for field in schema]


def as_json(value: Any) -> Any:
    match value:
        case dict():
            return {name: as_json(item) for name, item in value.items()}
        case list():
            return [as_json(item) for item in value]
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case None | int() | float() | str():
            return value
        case bytes():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat().replace("+00:00", "Z")
        case Decimal():
            return f"{value:f}"
    return str(value)


def _type_of(field: SchemaField) -> str:
    name = LEGACY_TYPES.get(field.field_type, field.field_type)
    if name in ("RECORD", "STRUCT"):
        name = (
            f"STRUCT<{', '.join(f'{quote_identifier(each.name)} {_type_of(each)}' for each in field.fields)}>"
        )
    elif name == "RANGE":
        name = f"RANGE<{field.range_element_type.element_type}>"
    return f"ARRAY<{name}>" if field.mode == "REPEATED" else name
