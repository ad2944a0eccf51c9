"""No override renames a table that custom SQL names outright."""

from importlib import import_module

import pytest
from django.apps import apps

from scheduling.audit.actors import COMMAND_LINE
from scheduling.models import DueTime, TableClaim, Workspace
from scheduling.releases.results import release_compile
from scheduling.releases.services import release_settle_tables
from scheduling.releases.status import table_status
from scheduling.runs.starting import result_run
from scheduling.tables.ownership import TablesOwned
from scheduling.workspaces.services import workspace_compile, workspace_create
from tests.support.scheduler import fresh, tick, work

EMPTY_ORDERS = "DELETE FROM `shop.analytics.orders` WHERE TRUE"
OWNED = "Release “production” owns shop.analytics.orders."


@pytest.mark.parametrize("code", [EMPTY_ORDERS, f"SELECT 1 AS n\npost_operations {{ {EMPTY_ORDERS} }}"])
def test_a_workspace_may_not_write_a_releases_table_by_name(shop, owner_client, code):
    shop.run(shop.workflow())
    kind = "operations" if code == EMPTY_ORDERS else "table"
    shop.git.commit({"definitions/tidy.sqlx": f'config {{ type: "{kind}" }}\n{code}'})
    workspace = Workspace(repository=shop.repository, name="mine")
    workspace_create(actor=COMMAND_LINE, workspace=workspace)
    workspace_compile(actor=COMMAND_LINE, workspace=workspace)
    work()
    result = workspace.results.first()

    [clash] = owner_client.get(workspace.get_absolute_url()).context["clashes"]
    assert clash.tables == ["shop.analytics.orders"]
    with pytest.raises(TablesOwned):
        result_run(actor=COMMAND_LINE, result=result, options={})
    assert len(shop.rows("analytics.orders")) == 1

    allowed = result_run(actor=COMMAND_LINE, result=result, options={}, overwrite=True)
    work()
    assert (fresh(allowed).state, shop.rows("analytics.orders")) == ("succeeded", [])
    assert allowed.restore_points.get().rows == 1


@pytest.fixture
def cleanup(shop):
    """A workflow of a second release, whose branch then gains SQL that empties production's table."""
    shop.run(shop.workflow())
    shop.git.commit({"README.md": "A branch"}, branch="dev")
    release = shop.release("dev", commitish="dev", overrides={"schemaSuffix": "dev"})
    workflow = shop.workflow("cleanup", release=release, cron="* * * * *")
    deploy(shop, release, EMPTY_ORDERS)
    return fresh(workflow)


def deploy(shop, release, sql):
    shop.git.commit({"definitions/tidy.sqlx": f'config {{ type: "operations" }}\n{sql}'}, branch="dev")
    release_compile(actor=COMMAND_LINE, release=release)
    work()


def test_nor_may_another_release_by_hand_or_by_its_schedule(shop, cleanup, owner_client, time_machine):
    with pytest.raises(TablesOwned, match=OWNED):
        shop.start(cleanup)
    with pytest.raises(TablesOwned, match=OWNED):
        shop.workflow("another", release=cleanup.release)
    time_machine.move_to(cleanup.next_due_at)
    tick()
    work()
    assert cleanup.due_times.get().outcome == DueTime.Outcome.FAILED_TO_START
    assert len(shop.rows("analytics.orders")) == 1
    assert OWNED in owner_client.get(cleanup.release.get_absolute_url()).text


def test_an_admin_can_share_the_table_for_as_long_as_the_sql_names_it(shop, cleanup):
    release_settle_tables(actor=COMMAND_LINE, release=cleanup.release, alone=False)
    deploy(shop, cleanup.release, f"{EMPTY_ORDERS} AND TRUE")
    assert (shop.run(fresh(cleanup)).state, shop.rows("analytics.orders")) == ("succeeded", [])
    assert [clash.owner for clash in table_status(fresh(cleanup.release)).shared] == ["release “production”"]

    deploy(shop, cleanup.release, "SELECT 1")
    assert table_status(fresh(cleanup.release)) == ([], [])
    deploy(shop, cleanup.release, EMPTY_ORDERS)
    with pytest.raises(TablesOwned):
        shop.start(fresh(cleanup))


@pytest.mark.parametrize(
    "sql",
    [
        'DELETE FROM ${ref("orders")} WHERE TRUE',
        "DELETE FROM analytics_dev.orders WHERE FALSE",
        "CREATE OR REPLACE TABLE analytics.nobodys AS SELECT * FROM analytics.orders",
    ],
)
def test_its_own_tables_and_nobodys_need_no_leave(shop, cleanup, sql):
    deploy(shop, cleanup.release, "SELECT 1")
    shop.run(fresh(cleanup))
    deploy(shop, cleanup.release, sql)
    assert shop.run(fresh(cleanup)).state == "succeeded"
    assert table_status(fresh(cleanup.release)) == ([], [])


def test_the_upgrade_lets_a_release_go_on_as_it_did(shop, cleanup):
    import_module("scheduling.migrations.0034_claims_of_custom_sql").share_tables(apps, None)
    assert shop.run(cleanup).state == "succeeded"
    claims = TableClaim.objects.filter(table="shop.analytics.orders").order_by("pk")
    assert [claim.release.name for claim in claims] == ["production", "dev"]
