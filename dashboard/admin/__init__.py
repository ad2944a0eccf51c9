"""The admin pages, for platform owners. Every write goes through a service."""
