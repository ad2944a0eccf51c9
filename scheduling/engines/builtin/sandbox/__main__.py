"""Reads two lines of JSON, the packages and the job, and writes two: a report and the graph.

It runs as a script, and imports nothing of Formbeat's, so that it starts quickly.
"""

import json
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

from py_mini_racer import JSEvalException, MiniRacer, init_mini_racer

SCRIPTS = ("path.js", "modules.js", "request.js", "compile.js")


def main(seconds: int, megabytes: int) -> None:
    # The parent enforces the limits. These ones are looser, and matter only if it has died.
    init_mini_racer(flags=["--single-threaded", f"--max-old-space-size={2 * megabytes}"])
    v8 = MiniRacer()
    scripts = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in SCRIPTS)
    compile_project: Any = v8.eval(f"(() => {{ {scripts}\nreturn compileProject; }})()")
    packages, job = sys.stdin.buffer.readline().decode(), sys.stdin.buffer.readline().decode()
    signal.alarm(seconds + 5)
    report_json, _, graph = compile_project(packages, job).partition("\n")
    report = json.loads(report_json)
    report["syntaxErrors"] = {
        path: syntax_error_line(v8, code) for path, code in report.pop("unparsed").items()
    }
    sys.stdout.buffer.writelines([json.dumps(report).encode(), b"\n", graph.encode()])
    sys.stdout.buffer.flush()
    os._exit(0)  # tearing V8 down takes time and achieves nothing


def syntax_error_line(v8: MiniRacer, code: str) -> int | None:
    """V8 tells its embedder where a syntax error is, but not the JavaScript that catches it."""
    try:
        v8.eval(f"throw 0; {code}")
    except JSEvalException as error:
        if place := re.match(r"<anonymous>:(\d+): SyntaxError", str(error)):
            return int(place[1])
    return None


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
