"""Every write, a module per noun. Pages, the API and the admin all come through here."""
