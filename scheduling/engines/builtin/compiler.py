"""Compiling a project's files into its graph, in a child process that is stopped at the limits."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from scheduling.engines.base import Compilation, CompileError
from scheduling.engines.builtin.locations import locate_errors
from scheduling.engines.builtin.packages import package_sources
from scheduling.engines.builtin.programs import Process, TooLarge, finish, started
from scheduling.engines.builtin.project import Files, ProjectError
from scheduling.errors import Failure
from scheduling.graph import Json

MAX_SECONDS = 60
MAX_MEMORY_MB = 2048
MAX_GRAPH_MB = 128


def compile_project(read_files: Callable[[], Files], settings: Json, cache: Path) -> Compilation:
    """`settings` is a CodeCompilationConfig. V8 starts up while the files are being read."""
    script = Path(__file__).with_name("sandbox") / "__main__.py"
    command = [sys.executable, "-S", "-P", str(script), str(MAX_SECONDS), str(MAX_MEMORY_MB)]
    with started(command, env=_environment()) as sandbox:
        try:
            files = read_files()
            packages = package_sources(files, cache)
            job = {"texts": files.texts, "unreadable": files.unreadable, "settings": settings}
            report, graph = _run(sandbox, b"%s\n%s\n" % (packages, json.dumps(job, sort_keys=True).encode()))
        except ProjectError as fault:
            return _failed([fault.error])
        except TooLarge as fault:
            return _failed([CompileError(str(fault))])
    errors = locate_errors(report, files)
    if not graph:
        return _failed(errors, report["coreVersion"])
    return Compilation(graph, errors, core_version=report["coreVersion"])


def _environment() -> dict[str, str]:
    """Dates and numbers are formatted alike on every server."""
    spec = find_spec("py_mini_racer")
    if spec is None or spec.origin is None:
        raise Failure("The Python package mini-racer is not installed.")
    return {"PYTHONPATH": str(Path(spec.origin).parents[1]), "TZ": "UTC", "LC_ALL": "en_US.UTF-8"}


def _run(sandbox: Process, job: bytes) -> tuple[Json, Json]:
    try:
        result = finish(
            sandbox, job, seconds=MAX_SECONDS, doing="Compiling", watch=lambda: _check_memory(sandbox)
        )
    except Failure as limit:
        raise ProjectError(str(limit)) from None
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if b"out of memory" in result.stderr or b"invalid size" in result.stderr:
            said = "the project's code ran out of memory."
        raise ProjectError(f"The compiler stopped: {said or f'exit status {result.returncode}'}")
    if len(result.stdout) > MAX_GRAPH_MB * 2**20:
        raise TooLarge(f"The compiled graph is larger than the limit of {MAX_GRAPH_MB} MB.")
    report, _, graph = result.stdout.partition(b"\n")
    return json.loads(report), json.loads(graph)


def _check_memory(sandbox: Process) -> None:
    """V8's own limit would miss typed arrays."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        if psutil.Process(sandbox.pid).memory_info().rss > MAX_MEMORY_MB * 2**20:
            raise Failure(f"Compiling needed more memory than the limit of {MAX_MEMORY_MB:,} MB.")


def _failed(errors: list[CompileError], core_version: str = "") -> Compilation:
    listed = [{"fileName": error.path, "message": error.message} for error in errors]
    return Compilation({"graphErrors": {"compilationErrors": listed}}, errors, core_version=core_version)
