"""SQLite is told never to wait here, so only the queue can keep two writers apart."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import IntegrityError, OperationalError
from django.db.utils import ConnectionHandler


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    def connect(timeout=10):
        options = {
            "transaction_mode": "IMMEDIATE",
            "timeout": timeout,
            "init_command": "PRAGMA busy_timeout=0",
        }
        settings = {"ENGINE": "dashboard.sqlite", "NAME": tmp_path / "file", "OPTIONS": options}
        return closing(ConnectionHandler({"default": settings})["default"])

    with django_db_blocker.unblock(), connect() as connection:
        connection.cursor().execute("PRAGMA journal_mode=WAL")
        connection.cursor().execute("CREATE TABLE numbers (n UNIQUE)")
        yield connect


def begin(connection):
    connection.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)


def insert(connection, number):
    connection.cursor().execute("INSERT INTO numbers VALUES (%s)", [number])


def numbers(connection):
    return [n for (n,) in connection.cursor().execute("SELECT n FROM numbers ORDER BY n")]


def test_writers_take_turns(connect):
    def count_on(_):
        with connect() as connection:
            for _ in range(25):
                begin(connection)
                insert(connection, len(numbers(connection)))
                connection.commit()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count_on, range(8)))
    with connect() as connection:
        assert numbers(connection) == list(range(200))


@pytest.mark.parametrize(("end", "kept"), [("commit", [1, 2]), ("rollback", [2]), ("close", [2])])
def test_a_turn_lasts_until_its_transaction_ends_and_holds_up_no_reader(connect, end, kept):
    with connect() as first, connect(timeout=0.01) as second:
        begin(first)
        insert(first, 1)
        assert numbers(second) == []
        with pytest.raises(OperationalError, match="locked"):
            insert(second, 2)
        getattr(first, end)()
        insert(second, 2)
        assert numbers(second) == kept


def test_a_write_that_fails_gives_up_its_turn(connect):
    with connect() as first, connect(timeout=0.01) as second:
        insert(first, 1)
        with pytest.raises(IntegrityError):
            insert(first, 1)
        insert(second, 2)
        assert numbers(first) == [1, 2]
