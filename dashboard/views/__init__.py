"""Pages, a module per screen. Each parses its input, calls one service, and reports."""
