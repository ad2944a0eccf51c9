"""Real git repositories that hold Dataform projects."""

import getpass
import os
import subprocess
import tempfile
from pathlib import Path

SETTINGS = """\
dataformCoreVersion: 3.0.62
defaultProject: shop
defaultDataset: analytics
defaultAssertionDataset: checks
defaultLocation: US
"""

# The developer's own git settings, such as signing and hooks, stay out of the tests.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "analyst",
    "GIT_AUTHOR_EMAIL": "analyst@example.com",
    "GIT_COMMITTER_NAME": "analyst",
    "GIT_COMMITTER_EMAIL": "analyst@example.com",
}


class GitProject:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")
        self.url = self.path.resolve().as_uri()

    def commit(self, files, message="Change the project", branch="main"):
        """Write files (None deletes one) and return the SHA. A new branch starts at the last commit."""
        exists = self.git("branch", "--list", branch)
        self.git("checkout", *([] if exists else ["-B"]), branch)
        write_files(self.path, files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def tag(self, name):
        self.git("tag", "--annotate", "--message", name, name)

    def git(self, *arguments):
        command = ["git", "-C", self.path, *arguments]
        return subprocess.run(
            command, env=ENVIRONMENT, capture_output=True, text=True, check=True
        ).stdout.strip()


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def shared_cache():
    """A cache folder that outlives the test run, so that npm runs once for each set of packages."""
    folder = Path(tempfile.gettempdir()) / f"formbeat-tests-{getpass.getuser()}" / "cache"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
