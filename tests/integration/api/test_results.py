from contextlib import ExitStack
from datetime import timedelta

import time_machine
from django.utils import timezone

from dashboard.api import waiting
from scheduling.models import CompilationResult, Role
from tests.support.api import SHOP
from tests.support.scheduler import BREAKS_WHEN_COMPILED


def actions_of(api, result, **query):
    return api.get(f"{result['name']}:query", **query)["compilationResultActions"]


def test_a_commitish_compiles_with_its_settings(api, shop):
    config = {"schemaSuffix": "ci", "tablePrefix": "t", "vars": {"region": "south"}}
    result = api.compile(gitCommitish="main", codeCompilationConfig=config)
    assert result["resolvedGitCommitSha"] == shop.git.git("rev-parse", "HEAD")
    assert (result["codeCompilationConfig"], result["dataformCoreVersion"]) == (config, "3.0.62")
    assert api.get("compilationResults") == {"compilationResults": [result]}

    [orders] = actions_of(api, result, filter='file_path = "definitions/orders.sqlx"')
    assert orders["target"] == {"database": "shop", "schema": "analytics_ci", "name": "t_orders"}
    assert "'south'" in orders["relation"]["selectQuery"]
    pages = list(api.pages(f"{result['name']}:query", "compilationResultActions", pageSize=2))
    assert [len(page) for page in pages] == [2, 1]
    assert pages[0] + pages[1] == actions_of(api, result)


def test_errors_in_the_code_travel_inside_the_result(api, shop):
    shop.git.commit(BREAKS_WHEN_COMPILED)
    result = api.compile()
    assert result["compilationErrors"][0]["path"] == "definitions/totals.sqlx"
    error = api.post("workflowInvocations", {"compilationResult": result["name"]}, code=400)
    assert "did not compile" in error["message"]


def test_a_missing_branch_fails_the_request(api):
    assert "no branch" in api.post("compilationResults", {"gitCommitish": "mian"}, code=400)["message"]


def test_a_workspace_compiles_with_its_overrides_under_the_requests(api):
    made = api.post("workspaces", workspaceId="new-idea")
    assert api.get("workspaces") == {"workspaces": [made]}
    result = api.compile(workspace=made["name"], codeCompilationConfig={"tablePrefix": "t"})
    assert result["workspace"] == made["name"]
    assert {action["target"]["schema"] for action in actions_of(api, result)} == {"analytics_new_idea"}
    assert result["codeCompilationConfig"] == {"schemaSuffix": "new_idea", "tablePrefix": "t"}


def test_viewers_do_not_compile(api_as):
    api_as(Role.VIEWER).post("compilationResults", {"gitCommitish": "main"}, code=403)


def test_an_expired_result_is_gone_before_the_sweep(api):
    result = api.compile()
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        api.get(result["name"], code=404)
        api.post("workflowInvocations", {"compilationResult": result["name"]}, code=404)
        assert api.get("compilationResults") == {}


def test_a_compile_that_outlasts_the_wait_can_be_fetched_later(api, monkeypatch):
    with monkeypatch.context() as impatient:
        impatient.setattr(waiting, "PATIENCE", 0)
        error = api.post("compilationResults", {"gitCommitish": "main"}, code=504)
    assert api.get("compilationResults") == {}
    assert api.get(error["message"].split()[0])["resolvedGitCommitSha"]


def test_a_full_waiting_room_refuses_before_it_queues(api):
    with ExitStack() as others:
        for _ in range(waiting.SEATS):
            others.enter_context(waiting.room.seat())
        api.post("compilationResults", {"gitCommitish": "main"}, code=429)
        assert not CompilationResult.objects.exists()
        api.get("workspaces")
    api.compile()


def test_a_releases_compile_waits_for_the_one_that_would_replace_it(api, shop, monkeypatch):
    shop.release(compiled=False)
    finished = []

    def finish_the_newest(seconds):
        newest = CompilationResult.objects.filter(finished_at=None).first()
        CompilationResult.objects.filter(pk=newest.pk).update(finished_at=timezone.now())
        finished.append(newest.goes_live)

    monkeypatch.setattr(waiting, "sleep", finish_the_newest)
    api.compile(releaseConfig=f"{SHOP}/releaseConfigs/production")
    assert finished == [False, True]
