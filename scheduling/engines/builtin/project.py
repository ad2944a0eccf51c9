"""A project's source files, held in memory. They are all that its code can ever read."""

import os
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from scheduling.engines.base import CompileError
from scheduling.engines.builtin.programs import TooLarge
from scheduling.errors import Failure

MAX_FILES = 50_000
MAX_SOURCE_MB = 200
MAX_LINK_HOPS = 8
SUFFIXES = (".sqlx", ".sql", ".js", ".cjs", ".json", ".yaml", ".yml", ".md", ".ipynb", ".npmrc")
IGNORED = frozenset({"node_modules", ".git", ".venv"})
LOADED_FOLDERS = ("definitions", "includes")


class ProjectError(Failure):
    """A fault in one of the project's files that stops it from compiling at all."""

    def __init__(self, message: str, path: str = "", line: int | None = None) -> None:
        super().__init__(message)
        self.error = CompileError(message, path, line)


@dataclass
class Files:
    texts: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)  # path: why; an error only if it is needed

    def read(self, path: str) -> str | None:
        if path in self.unreadable:
            raise ProjectError(self.unreadable[path], path)
        return self.texts.get(path)


def is_ignored(path: str) -> bool:
    return not IGNORED.isdisjoint(path.split("/"))


def is_source(path: str) -> bool:
    return path.endswith(SUFFIXES) and not is_ignored(path)


def check_size(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise TooLarge(f"The project has more than the limit of {MAX_FILES:,} source files.")
    if size > MAX_SOURCE_MB * 2**20:
        raise TooLarge(f"The project's source files are larger than the limit of {MAX_SOURCE_MB} MB.")


def read_folder(root: Path) -> Files:
    contents, links = {}, {}
    size = 0
    folders = [""]
    try:
        while folders:
            folder = folders.pop()
            for entry in list(os.scandir(root / folder)):
                path = folder + entry.name
                if entry.name in IGNORED:
                    continue
                if entry.is_symlink():
                    links[path] = os.path.relpath(os.path.realpath(entry), (root / folder).resolve())
                elif entry.is_dir():
                    folders.append(f"{path}/")
                elif entry.is_file() and path.endswith(SUFFIXES):
                    size += entry.stat().st_size
                    check_size(len(contents) + 1, size)
                    with open(entry, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib doubles the time)
                        contents[path] = file.read()
    except OSError as error:
        raise Failure(f"Could not read {error.filename}: {error.strerror}.") from error
    return assemble(contents, links)


def assemble(
    contents: Mapping[str, bytes], links: Mapping[str, str], submodules: Iterable[str] = ()
) -> Files:
    files = Files()
    for path in submodules:
        _leave_out(files, path, f"{path} is a git submodule, which Dataform does not read.")
    linked = dict(contents)
    size = sum(map(len, contents.values()))
    for link in links:
        target = _follow(link, links)
        if target is None:
            _leave_out(files, link, f"{link} is a link that does not lead to a file inside the project.")
            continue
        if target in contents:
            copies = {link: contents[target]}
        else:
            inside = [path for path in contents if path.startswith(f"{target}/")]
            copies = {link + path.removeprefix(target): contents[path] for path in inside}
        if not copies and is_source(link):
            _leave_out(
                files, link, f"{link} is a link to {target}, which is not a source file of the project."
            )
        linked |= copies
        size += sum(map(len, copies.values()))
        check_size(len(linked), size)
    for path, content in linked.items():
        try:
            files.texts[path] = content.decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            files.unreadable[path] = f"{path} is not UTF-8 text (line {line}). Save it as UTF-8."
    return files


def _follow(path: str, links: Mapping[str, str]) -> str | None:
    for _ in range(MAX_LINK_HOPS):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), links[path]))
        if path.partition("/")[0] in ("", ".."):
            return None
        if path not in links:
            return path
    return None


def _leave_out(files: Files, path: str, why: str) -> None:
    # Nothing would ask for a missing folder of actions by name, so they would be lost in silence.
    if path.partition("/")[0] in LOADED_FOLDERS:
        raise ProjectError(why, path)
    files.unreadable[path] = why
