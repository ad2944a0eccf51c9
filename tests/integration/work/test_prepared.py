import random
import uuid
from datetime import UTC, datetime, timedelta

from django.db.models import Q

from scheduling.models import BackgroundTask, User
from scheduling.models.prepared import LONGEST_LIST, prepared

START = datetime(2030, 1, 1, tzinfo=UTC)
NAMES = ["", "a", "%s", "100%", "o'clock", *map(str, range(LONGEST_LIST))]
TOKENS = [uuid.UUID(int=number) for number in range(4)]


def tasks(names, since, lease, others, *, whole):
    found = BackgroundTask.objects.filter(Q(name__in=names) | Q(lease=lease), wake_at__gte=since)
    found = found.exclude(lease__in=others).order_by("pk")
    return found.select_related("user") if whole else found.values_list("pk", "name", "wake_at", "lease")


def described(task):
    return (task, task.wake_at, task.lease, task.arguments, task.user, task.user and task.user.date_joined)


def test_a_prepared_query_gives_what_its_queryset_does(db, django_assert_num_queries):
    chance = random.Random(1)
    users = [None, User.objects.create(username="owner")]

    def moment():
        return START + timedelta(seconds=chance.randrange(4), microseconds=chance.randrange(2))

    BackgroundTask.objects.bulk_create(
        BackgroundTask(
            name=name,
            wake_at=moment(),
            lease=chance.choice([None, *TOKENS]),
            arguments={"n": 1},
            user=chance.choice(users),
        )
        for name in NAMES * 2
    )
    fetch = prepared(tasks)
    sizes = set()
    for _ in range(300):
        names = chance.sample(NAMES, chance.choice([0, 1, 3, LONGEST_LIST + 1]))
        arguments = (
            names,
            moment(),
            chance.choice([None, *TOKENS]),
            chance.sample(TOKENS, chance.randrange(3)),
        )
        rows = fetch(*arguments, whole=True)
        expected = list(map(described, tasks(*arguments, whole=True)))
        with django_assert_num_queries(0):
            assert list(map(described, rows)) == expected
        assert fetch(*arguments, whole=False) == list(tasks(*arguments, whole=False))
        sizes.add(len(rows))
    assert len(sizes) > 10


def test_its_queryset_is_built_once_for_values_of_one_shape(db):
    built = []

    @prepared
    def named(names):
        built.append(len(names))
        return BackgroundTask.objects.filter(name__in=names).values_list("name")

    BackgroundTask.objects.bulk_create(BackgroundTask(name=name) for name in "ab")
    assert [named(names) for names in (["a"], ["b"], [], ["c"])] == [[("a",)], [("b",)], [], []]
    assert built == [1, 0]


def test_a_number_that_no_column_holds_matches_nothing(db):
    numbered = prepared(lambda pk: BackgroundTask.objects.filter(pk=pk))
    task = BackgroundTask.objects.create(name="a")
    assert [numbered(pk) for pk in (task.pk, 2**63, -(2**70))] == [[task], [], []]
