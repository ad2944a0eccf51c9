import pytest

from scheduling.models import Role
from scheduling.services.backends import warehouse_for
from tests.integration.google.conftest import cloud, google  # noqa: F401
from tests.support.google.scheduler import on_bigquery
from tests.support.preparations import Bench, signed_in
from tests.support.scheduler import work


@pytest.fixture
def duckdb(shop):
    return Bench(shop, warehouse_for(shop.repository))


@pytest.fixture
def bigquery(cloud, tmp_path):  # noqa: F811
    shop = on_bigquery(tmp_path / "shop")
    work()  # the check of the new connection
    cloud.server.calls.clear()
    return Bench(shop, cloud.warehouse)


@pytest.fixture
def bench(db, request):
    """On DuckDB, unless the test is marked `on_both` or `only_on_bigquery`."""
    return request.getfixturevalue(getattr(request, "param", "duckdb"))


@pytest.fixture
def analyst(bench):
    """An editor's client. On BigQuery, they may act as the repository's default account."""
    user = bench.shop.member(Role.EDITOR, "analyst")
    if account := bench.repository.service_account:
        account.users.add(user)
    return signed_in(user)
