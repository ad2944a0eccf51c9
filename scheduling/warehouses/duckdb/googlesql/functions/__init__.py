"""BigQuery's functions, a module for each family. Importing one registers its signatures."""

from . import (
    aggregates,
    arrays,
    conditionals,
    date_formats,
    dates,
    encodings,
    json,
    json_changes,
    numbers,
    patterns,
    printf,
    strings,
)

__all__ = [
    "aggregates",
    "arrays",
    "conditionals",
    "date_formats",
    "dates",
    "encodings",
    "json",
    "json_changes",
    "numbers",
    "patterns",
    "printf",
    "strings",
]
