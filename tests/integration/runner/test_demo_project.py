import shutil
from pathlib import Path

import pytest

import scheduling
from scheduling.graph import Selection
from tests.support.runs import compile_folder, run_cleanly

DEMO = Path(scheduling.__file__).parent / "demo"


@pytest.mark.parametrize(
    ("layers", "overrides", "dataset"),
    [(["project"], {}, "analytics"), (["project", "dev"], {"schemaSuffix": "dev"}, "analytics_dev")],
)
def test_the_demo_builds_and_gains_page_views_on_every_run(warehouse, tmp_path, layers, overrides, dataset):
    for layer in layers:
        shutil.copytree(DEMO / layer, tmp_path / "project", dirs_exist_ok=True)
    compiled = compile_folder(tmp_path / "project", **overrides)
    views = []

    # Each schedule's tag must work on an empty warehouse, whichever is due first.
    for tags in [("hourly",), ("daily",), ("finance",), ("hourly",), ()]:
        run = run_cleanly(compiled, warehouse, selection=Selection(tags=tags))
        views += warehouse.query(f"SELECT SUM(views) AS n FROM demo.{dataset}.hourly_traffic")

    assert set(run.states.values()) == {"succeeded"}
    assert [row["n"] for row in views] == [50, 50, 50, 100, 150]
    churn = warehouse.query(f"SELECT churn FROM demo.{dataset}.plan_churn")
    assert [0.05 < row["churn"] < 0.4 for row in churn] == [True] * 4
