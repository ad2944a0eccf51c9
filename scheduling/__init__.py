"""Releases, schedules and runs, and the engines and warehouses that carry them out."""
