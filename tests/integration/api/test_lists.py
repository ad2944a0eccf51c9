from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduling.models import CompilationResult, Installation, Run

RUNS = "workflowInvocations"


@pytest.fixture
def runs(shop):
    """Twelve of them, a second apart, oldest first."""
    start = timezone.now().replace(microsecond=500_000) - timedelta(hours=1)
    times = [start + timedelta(seconds=number) for number in range(12)]
    return Run.objects.bulk_create(
        Run(repository=shop.repository, state="succeeded", created_at=at, finished_at=at, wake_at=None)
        for at in times
    )


def names(api, collection=RUNS, **query):
    return [each["name"] for page in api.pages(collection, collection, **query) for each in page]


def test_any_page_size_and_order_gives_each_row_once(api, runs, shop):
    CompilationResult.objects.bulk_create(
        CompilationResult(repository=shop.repository, finished_at=timezone.now()) for _ in runs
    )

    @settings(max_examples=20, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from([RUNS, "compilationResults"]),
        st.integers(1, 13),
        st.sampled_from(["", " asc", "  DESC"]),
    )
    def check(collection, size, direction):
        found = names(api, collection, pageSize=size, orderBy=f"name{direction}")
        assert len(found) == 12
        assert found == sorted(set(found), reverse="DESC" in direction)

    check()


def test_the_newest_come_first_and_new_rows_shift_nothing(api, runs, shop):
    pages = api.pages(RUNS, RUNS, pageSize=8)
    first = next(pages)
    Run.objects.create(repository=shop.repository)
    assert [each["name"][-36:] for each in first + next(pages)] == [str(run.key) for run in reversed(runs)]


@pytest.mark.parametrize(("comparison", "count"), [(">", 8), (">=", 9), ("=", 1), ("<", 3), ("<=", 4)])
def test_runs_filter_by_whole_seconds(api, runs, comparison, count):
    where = f"invocation_timing.start_time.seconds {comparison} {int(runs[3].created_at.timestamp())}"
    assert len(names(api, filter=f"{where} AND state=SUCCEEDED", pageSize=5)) == count
    assert names(api, filter=f'{where} AND state = "RUNNING"') == []


def test_expired_runs_are_hidden_before_the_sweep(api, runs):
    oldest = names(api)[-1]
    Run.objects.filter(pk=runs[0].pk).update(finished_at=timezone.now() - timedelta(days=91))
    assert len(names(api)) == 11
    api.get(oldest, code=404)


def test_a_longer_page_takes_no_more_queries(api, runs, shop, owner, django_assert_num_queries):
    workflow = shop.workflow()
    Run.objects.update(workflow=workflow, result=workflow.live_result, run_as_user=owner)
    Installation.load()  # its first use inserts it
    for size in (1, 12):
        with django_assert_num_queries(5):
            api.get(RUNS, pageSize=size)


@pytest.mark.parametrize(
    ("collection", "query", "cause"),
    [
        (RUNS, {"filter": "title = x"}, "filters by invocation_timing"),
        (RUNS, {"filter": "state = FAILED OR state = RUNNING"}, "does not support the filter"),
        (
            RUNS,
            {"filter": "invocation_timing.start_time.seconds > " + "9" * 30},
            "does not support the filter",
        ),
        (RUNS, {"orderBy": "state"}, "ordered by name"),
        (RUNS, {"orderBy": "name sideways"}, "asc or desc"),
        (RUNS, {"pageSize": "-1"}, "negative"),
        (RUNS, {"pageSize": "many"}, "pageSize"),
        (RUNS, {"pageToken": "5"}, "pageToken"),
        ("workspaces", {"filter": "name = x"}, "filters by nothing"),
        ("releaseConfigs", {"orderBy": "name"}, "orderBy"),
    ],
)
def test_what_a_list_does_not_serve_is_refused(api, collection, query, cause):
    assert cause in api.get(collection, code=400, **query)["message"]


def test_a_token_belongs_to_one_list_and_order(api, runs):
    token = api.get(RUNS, pageSize=1)["nextPageToken"]
    api.get(RUNS, pageToken=token, orderBy="name", code=400)
    api.get("compilationResults", pageToken=token, code=400)
