"""Engines compile a Dataform project and run its actions. They know nothing of Django."""
