"""Warehouses run GoogleSQL. They know nothing of Django, or of Dataform."""
