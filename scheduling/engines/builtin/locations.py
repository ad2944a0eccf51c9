"""Finding the file and line of a compile error, which the core gives as a stack trace at best."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from scheduling.engines.base import CompileError
from scheduling.engines.builtin.project import Files
from scheduling.graph import Json

MAX_ERRORS = 1000
MAX_MESSAGE_LENGTH = 10_000
FRAME = re.compile(r"^ +at (?:.* \()?/project/(\S+):(\d+):\d+\)?$", re.M)
# How the parsers of YAML and JSON, and our own check of the encoding, name a line.
STATED_LINE = re.compile(r"\((\d+):\d+\)|\(line (\d+)|at line (\d+)")
QUOTED_NAME = re.compile(
    r"""(?:"name":|Unexpected property |empty value for |Could not resolve )"([^"]+)\""""
)


def locate_errors(report: Json, files: Files) -> list[CompileError]:
    errors = (_locate(error, report, files) for error in report["errors"][:MAX_ERRORS])
    # An incremental table's SQL is compiled twice, and so is each mistake in it.
    return list({(error.message, error.path, error.line): error for error in errors}.values())


def _locate(error: Json, report: Json, files: Files) -> CompileError:
    message = error["message"].replace("/project/", "")[:MAX_MESSAGE_LENGTH]
    origin = error.get("origin", "")
    path = origin if origin in files.texts or origin in files.unreadable else error["file"]
    frames = list(_frames(error["stack"], report, files))
    stack = "\n".join(f"at {file}:{line}" if line else f"at {file}" for file, line in frames)
    if line := report["syntaxErrors"].get(path):
        return CompileError(message, path, _source_line(path, line, report, files), stack)
    if not path.endswith(".js") and (stated := STATED_LINE.search(message)):
        return CompileError(message, path, int(stated[stated.lastindex or 0]), stack)
    line = None
    if frames:
        path, line = frames[0]
    text = files.texts.get(path, "")
    if not line and (name := QUOTED_NAME.search(message)):
        found = re.search(rf"(?<![\w-]){re.escape(name[1])}(?![\w-])", text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
    return CompileError(message, path if path in files.texts or path in files.unreadable else "", line, stack)


def _frames(stack: str, report: Json, files: Files) -> Iterator[tuple[str, int | None]]:
    for quoted, line in FRAME.findall(stack):
        if (path := unquote(quoted)) in files.texts:
            yield path, _source_line(path, int(line), report, files)


def _source_line(path: str, line: int, report: Json, files: Files) -> int | None:
    """A .sqlx file runs as JavaScript in which its lines are moved, but still recognisable."""
    source = files.texts.get(path, "").rstrip("\n").split("\n")
    if not path.endswith(".sqlx"):
        return min(line, len(source))
    generated = [_essence(text) for text in report["generated"].get(path, "").split("\n")]
    if line > len(generated) or not generated[line - 1]:
        return None
    source = [_essence(text) for text in source]
    matches = [index for index, text in enumerate(source) if text == generated[line - 1]]

    def equal_neighbours(index: int) -> int:
        steps = [
            step
            for step in range(-5, 6)
            if 0 <= index + step < len(source) and 0 < line + step <= len(generated)
        ]
        return sum(source[index + step] == generated[line - 1 + step] for step in steps)

    return max(matches, key=equal_neighbours) + 1 if matches else None


def _essence(line: str) -> str:
    """A line without the wrapping and escaping that differ between SQLX and its JavaScript."""
    opening = r"^\s*(\.\.\.|return \[?|(config|js|pre_operations|post_operations|incremental_where) (?=\{))"
    return re.sub(r"[\s\\`{}\];,]", "", re.sub(opening, "", line))
