"""The engine that drives Google Dataform, and the catalogue of what a project there holds."""
