"""The engine that needs no Google account: git, an embedded V8 and our own runner."""
