import random
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction

from scheduling.models import BackgroundTask, User
from scheduling.models.updates import save_fields, update, update_many

TOKENS = [uuid.UUID(int=number) for number in range(3)]
NAMES = ["", "%s", "o'clock"]


def stored():
    return list(BackgroundTask.objects.order_by("pk").values())


@pytest.fixture
def tasks(db):
    rows = (BackgroundTask(name=name, lease=lease) for name in NAMES for lease in [None, *TOKENS])
    return BackgroundTask.objects.bulk_create(rows)


def test_an_update_does_what_a_querysets_does(tasks):
    chance = random.Random(1)
    choices = {
        "name": NAMES,
        "lease": [None, *TOKENS],
        "wake_at": [datetime(2030, 1, 1, tzinfo=UTC) + timedelta(microseconds=n) for n in range(2)],
        "arguments": [{}, {"n": "%s"}],
        "user": [None, User.objects.create(username="owner")],
    }
    counts = set()
    for _ in range(100):
        values = {name: chance.choice(choices[name]) for name in chance.sample(list(choices), 2)}
        keys = chance.choice([{"name": chance.choice(NAMES)}, {"lease": chance.choice(TOKENS), "name": ""}])
        with transaction.atomic():
            expected = BackgroundTask.objects.filter(**keys).update(**values), stored()
            transaction.set_rollback(True)
        with transaction.atomic():
            assert (update(BackgroundTask, values, **keys), stored()) == expected
            transaction.set_rollback(True)
        counts.add(expected[0])
    assert counts == {1, 4}


def test_each_row_gets_its_own_values(tasks):
    changes = [({"takeovers": number}, {"id": task.pk}) for number, task in enumerate(tasks)]
    assert update_many(BackgroundTask, changes) == len(tasks)
    assert [row["takeovers"] for row in stored()] == list(range(len(tasks)))


def test_a_row_that_is_gone_or_unleased_is_not_written(tasks):
    tasks[0].name = "renamed"
    BackgroundTask.objects.filter(pk=tasks[0].pk).delete()
    before = stored()
    save_fields(tasks[0], "name")
    assert update(BackgroundTask, {"name": "taken"}, lease=None) == 0
    assert stored() == before
