"""The web app: settings, pages, admin, API and the command line."""
