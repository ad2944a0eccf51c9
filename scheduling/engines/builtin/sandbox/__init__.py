"""The child process in which a project's code runs: a bare V8, with no files, network or environment."""
