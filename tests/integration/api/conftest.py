import pytest

from dashboard.api import waiting
from tests.support.api import Api
from tests.support.scheduler import work


@pytest.fixture(autouse=True)
def worker_in_the_pauses(monkeypatch):
    """Where a request would sleep, the test's own thread does the work that it waits for."""
    monkeypatch.setattr(waiting, "sleep", lambda seconds: work())


@pytest.fixture
def api(shop, client, owner):
    return Api(client, owner)


@pytest.fixture
def api_as(shop, client):
    return lambda role: Api(client, shop.member(role))
