"""Actions behind symbolic links are compiled or refused, and never lost in silence."""

import pytest

from scheduling.engines.builtin.programs import TooLarge
from scheduling.engines.builtin.project import ProjectError, assemble

CONTENTS = {"shared/sql/a.sqlx": b"SELECT 1", "other/b.sqlx": b"SELECT 2"}


@pytest.mark.parametrize(
    ("links", "actions"),
    [
        ({"definitions/x": "../lib/sql", "lib": "shared"}, ["x/a.sqlx"]),
        ({"definitions/x.sqlx": "../lib/sql/a.sqlx", "lib": "shared"}, ["x.sqlx"]),
        ({"definitions/x": "../other", "other/more": "../shared/sql"}, ["x/b.sqlx", "x/more/a.sqlx"]),
        ({"definitions/x": "../other", "other/c.sqlx": "b.sqlx"}, ["x/b.sqlx", "x/c.sqlx"]),
        ({"definitions/LICENSE": "../LICENSE", "other/again": ".", "other/too": "../other"}, []),
    ],
)
def test_a_link_may_pass_through_another_or_lie_behind_one(links, actions):
    texts = assemble(CONTENTS, links).texts
    assert sorted(path for path in texts if path.startswith("definitions/")) == [
        f"definitions/{name}" for name in actions
    ]


@pytest.mark.parametrize(
    "links",
    [
        {"definitions/x": "../vendor/sql"},
        {"definitions/x": "../node_modules/package/sql"},
        {"definitions/x": "../other", "other/out": "../../private"},
        {"definitions/x": "../other", "other/there": "../shared", "shared/back": "../other"},
    ],
)
def test_a_link_to_actions_that_are_not_read_is_an_error(links):
    with pytest.raises(ProjectError, match="is a link that leads to no source file"):
        assemble(CONTENTS, links, submodules=["vendor"])


def test_links_that_multiply_are_stopped():
    links = {f"{one}/{number}": f"../{other}" for one, other in ("ab", "ba") for number in range(30)}
    with pytest.raises(TooLarge):
        assemble(CONTENTS, links)
