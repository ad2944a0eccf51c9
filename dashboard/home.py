"""The data folder. Nothing here needs Django."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    folder = Path(os.environ.get("FORMBEAT_HOME") or platformdirs.user_data_dir("formbeat"))
    folder = folder.expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def stored_secret(name: str, *, size: int = 48) -> str:
    """A random secret, made on first use and kept in a file that only its owner can read."""
    path = data_folder() / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(size))
            draft.flush()
            os.fsync(draft.fileno())
            # Linking is atomic, so of several processes that start together, all read the winner's.
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()
