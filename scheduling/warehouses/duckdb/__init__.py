"""A warehouse in one DuckDB file that speaks GoogleSQL."""

from scheduling.warehouses.duckdb.warehouse import DuckDBWarehouse

__all__ = ["DuckDBWarehouse"]
