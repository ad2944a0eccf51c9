"""What grows with the number of actions in a project."""

from collections.abc import Callable
from functools import partial

from benchmarks import projects
from benchmarks.harness import Bench
from benchmarks.measuring import Cost, cost
from benchmarks.server import RELEASE, SHOP, SHOP_PAGE, Server


def costs(bench: Bench, actions: int) -> dict[str, Cost]:
    tables = projects.layered(actions)
    with Server(bench.folder()).serving() as server:
        git = server.release(projects.for_dataform(tables))
        server.add_workflow("one", "t0")
        server.run("one")
        git.commit(projects.for_dataform(tables, edition=1))
        server.browser.submit(f"{SHOP_PAGE}releases/production/compile/", server.browser.open(SHOP_PAGE))
        server.await_compiles()
        server.run("one")
        return {label: cost(server.pid, step) for label, step in _steps(server).items()}


def _steps(server: Server) -> dict[str, Callable[[], object]]:
    browser, api = server.browser, server.api
    result = api.read(RELEASE)["releaseCompilationResult"]
    new_workflow = f"{SHOP_PAGE}new-workflow/"
    form = browser.open(new_workflow)
    return {
        "open the workflow form": partial(browser.open, new_workflow),
        "save the workflow form": partial(browser.submit, new_workflow, form, name="all"),
        "open Run now, with its forecast": partial(browser.open, f"{SHOP_PAGE}workflows/all/run/"),
        "diff a run in which every action changed": partial(
            browser.open, f"{server.newest_run_page()}changes/"
        ),
        "API: compile": partial(api.create, f"{SHOP}/compilationResults", {"gitCommitish": "main"}),
        "API: query a result's actions": partial(api.read, f"{result}:query"),
        "API: start a run and query its actions": lambda: api.read(f"{server.start_run('all')}:query"),
    }
