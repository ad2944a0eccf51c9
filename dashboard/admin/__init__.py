"""The admin pages, for platform owners. Every write goes through a service, or is audited here."""

from dashboard.admin import access, configurations, google, records  # noqa: F401
