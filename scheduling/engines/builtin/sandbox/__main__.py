"""Reads lines of JSON: the packages, then the jobs. For each job it writes two, a report and the graph.
A NUL parts the answers.

It runs as a script, and imports nothing of Formbeat's, so that it starts quickly.
"""

import json
import os
import re
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

from py_mini_racer import JSEvalException, MiniRacer, init_mini_racer

SCRIPTS = ("path.js", "modules.js", "request.js", "compile.js")


def main(seconds: int, megabytes: int) -> None:
    # The parent enforces the limits. These ones are looser, and matter only if it has died.
    # This replaces mini-racer's --single-threaded, which is for programs that fork and slows a compile.
    init_mini_racer(flags=[f"--max-old-space-size={2 * megabytes}"])
    v8, compile_project = start_v8()  # while the parent is still reading the files
    packages, first, *others = (line.decode() for line in sys.stdin.buffer)
    signal.alarm(seconds + 5)
    write_answer(v8, compile_project(packages, first))
    for job in others:
        v8.close()  # so that no job sees what an earlier one left
        v8, compile_project = start_v8()
        sys.stdout.buffer.write(b"\0")
        write_answer(v8, compile_project(packages, job))


def start_v8() -> tuple[MiniRacer, Any]:
    v8 = MiniRacer()
    scripts = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in SCRIPTS)
    return v8, v8.eval(f"(() => {{ {scripts}\nreturn compileProject; }})()")


def write_answer(v8: MiniRacer, answer: str) -> None:
    report_json, _, graph = answer.partition("\n")
    report = json.loads(report_json)
    report["syntaxErrors"] = {
        path: syntax_error_line(v8, code) for path, code in report.pop("unparsed").items()
    }
    sys.stdout.buffer.writelines([json.dumps(report).encode(), b"\n", graph.encode()])
    sys.stdout.buffer.flush()


def syntax_error_line(v8: MiniRacer, code: str) -> int | None:
    """V8 tells its embedder where a syntax error is, but not the JavaScript that catches it."""
    try:
        v8.eval(f"throw 0; {code}")
    except JSEvalException as error:
        if place := re.match(r"<anonymous>:(\d+): SyntaxError", str(error)):
            return int(place[1])
    return None


if __name__ == "__main__":
    # Neither way out tears V8 down, which takes time and can hang.
    try:
        main(*map(int, sys.argv[1:]))
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
