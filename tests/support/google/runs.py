from tests.support.runs import ENDLESS_QUERY, Driver, plan

__all__ = ["ENDLESS_QUERY", "Driver", "plan"]
