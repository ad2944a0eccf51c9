"""Who may write a table. Every writer asks here, by the table's full name, before it writes anything."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Count, Exists, Model, OuterRef, QuerySet
from django.utils.text import capfirst

from scheduling.access.roles import NotFound, require
from scheduling.audit.actors import Actor
from scheduling.audit.log import audit
from scheduling.core.graph import Action, Graph
from scheduling.core.side_effects import changed_by_custom_sql
from scheduling.core.wording import some_of
from scheduling.models import DataPreparation, ReleaseConfig, Repository, Role, TableClaim
from scheduling.models.prepared import prepared
from scheduling.models.repositories import on_same_warehouse
from scheduling.work.locks import lock_warehouse

NAMED = 5  # tables in a message or an audit entry

Claims = dict[str, list[TableClaim]]  # by table


@dataclass(frozen=True)
class Writer:
    """A release, a data preparation or, with neither, a repository's uploads."""

    repository: Repository
    release_id: int | None = None
    preparation_id: int | None = None

    @classmethod
    def of(cls, source: ReleaseConfig | DataPreparation) -> "Writer":
        if isinstance(source, ReleaseConfig):
            return cls(source.repository, release_id=source.pk)
        return cls(source.repository, preparation_id=source.pk)

    @property
    def fields(self) -> dict[str, int | None]:
        """Those of its claims."""
        return {
            "repository_id": self.repository.pk,
            "release_id": self.release_id,
            "preparation_id": self.preparation_id,
        }

    def holds(self, claim: TableClaim) -> bool:
        theirs = (claim.repository_id, claim.release_id, claim.preparation_id)
        return theirs == (self.repository.pk, self.release_id, self.preparation_id)


@dataclass(frozen=True)
class Clash:
    """Tables that belong to one other writer."""

    owner: str  # in words
    repository: Repository  # whose admins may allow it
    tables: list[str]
    release_id: int | None = None  # if the owner is a release
    reason: str = ""  # why the release refuses code that is otherwise its own

    def __str__(self) -> str:
        return f"{capfirst(self.owner)} owns {some_of(self.tables, NAMED)}. {self.reason}".strip()


class TablesOwned(ValidationError):
    def __init__(self, clashes: list[Clash]) -> None:
        advice = "Write to other tables, or have a repository admin allow it."
        super().__init__(" ".join([*map(str, clashes), advice]), code="tables_owned")
        self.clashes = clashes


def clashes_of(writer: Writer, tables: Collection[str]) -> list[Clash]:
    return find_clashes(writer.repository, claims_by_table(writer.repository, tables), opens=writer.holds)


def find_clashes(
    repository: Repository, claims: Claims, *, opens: Callable[[TableClaim], bool]
) -> list[Clash]:
    """Those of these tables that have no claim that `opens` accepts."""
    return _grouped(repository, [each[0] for each in claims.values() if not any(map(opens, each))])


def owning_claims(repository: Repository, tables: Collection[str]) -> dict[str, TableClaim]:
    return {table: claims[0] for table, claims in claims_by_table(repository, tables).items()}


def tables_at_stake(repository: Repository, graph: Graph, actions: Sequence[Action]) -> set[str]:
    """Those of these actions, and the releases' tables that their custom SQL changes.

    No override renames a table that SQL names outright, so a DELETE in development would reach production.
    """
    named = changed_by_custom_sql(actions, graph)
    return graph.tables_written(actions) | owned_by_releases(repository, named)


def owned_by_releases(repository: Repository, tables: Collection[str]) -> set[str]:
    return {name for name, claim in owning_claims(repository, tables).items() if claim.release_id}


def shared_by(writer: Writer) -> list[Clash]:
    """The other writers that are allowed on this one's tables."""
    own = TableClaim.objects.filter(**writer.fields)
    others = _claims_beside(writer.repository).filter(table__in=own.values("table")).exclude(**writer.fields)
    return _grouped(writer.repository, list(others))


def claim_counts(repository: Repository) -> dict[int, int]:
    """By release: how many tables it alone may write."""
    rivals = _claims_beside(repository).filter(table=OuterRef("table")).exclude(pk=OuterRef("pk"))
    own = TableClaim.objects.filter(~Exists(rivals), repository=repository).exclude(release=None)
    return dict(own.values_list("release").annotate(Count("pk")))


def claim_free(writer: Writer, tables: Collection[str]) -> None:
    """Become the owner of whichever of these tables have none."""
    if _unclaimed(writer.repository, tables):
        lock_warehouse(writer.repository)
        _add_claims(writer, _unclaimed(writer.repository, tables))  # again, now that nobody can add one


def _unclaimed(repository: Repository, tables: Collection[str]) -> set[str]:
    return set(tables).difference(claims_by_table(repository, tables))


def let_go(writer: Writer, *, keep: Collection[str]) -> None:
    """A table that was shared passes to its next writer."""
    TableClaim.objects.filter(**writer.fields).exclude(table__in=keep).delete()


def allow_once(actor: Actor, clashes: list[Clash], subject: Model, *, confirmed: bool) -> list[str]:
    """Refuse, unless an admin has confirmed it. Returns the tables that are allowed."""
    return _settle(actor, clashes, subject, "allowed an overwrite by", confirmed=confirmed)


def share(
    actor: Actor, source: ReleaseConfig | DataPreparation, tables: Collection[str], *, confirmed: bool
) -> None:
    """Refuse, unless an admin has confirmed that it may write beside the owners from now on."""
    writer = Writer.of(source)
    allowed = _settle(actor, clashes_of(writer, tables), source, "shared tables with", confirmed=confirmed)
    _add_claims(writer, allowed)


def take(actor: Actor, source: ReleaseConfig | DataPreparation, tables: Collection[str]) -> None:
    """Make it the only writer of these tables."""
    writer = Writer.of(source)
    lock_warehouse(writer.repository)
    others = _claims_beside(writer.repository).filter(table__in=tables).exclude(**writer.fields)
    _settle(actor, _grouped(writer.repository, list(others)), source, "gave tables to", confirmed=True)
    others.delete()
    claim_free(writer, tables)


def _settle(actor: Actor, clashes: list[Clash], subject: Model, verb: str, *, confirmed: bool) -> list[str]:
    if clashes and not confirmed:
        raise TablesOwned(clashes)
    for clash in clashes:
        try:
            require(actor, Role.ADMIN, clash.repository)
        except (NotFound, PermissionDenied):
            raise PermissionDenied(f"{clash} Only an admin of its repository can allow that.") from None
        audit(actor, verb, subject, new={"Tables": some_of(clash.tables, NAMED), "Owner": clash.owner})
    return [table for clash in clashes for table in clash.tables]


def _add_claims(writer: Writer, tables: Collection[str]) -> None:
    TableClaim.objects.bulk_create(TableClaim(table=table, **writer.fields) for table in sorted(tables))


def _claims_beside(repository: Repository) -> QuerySet[TableClaim]:
    return TableClaim.objects.filter(on_same_warehouse(repository.pk, repository.shared_warehouse))


@prepared
def _claims_on(tables: list[str], repository_id: int, shared_warehouse: str | None) -> QuerySet[TableClaim]:
    beside = on_same_warehouse(repository_id, shared_warehouse)
    return TableClaim.objects.filter(beside, table__in=tables).order_by("pk")


def claims_by_table(repository: Repository, tables: Collection[str]) -> Claims:
    """The owner's comes first."""
    claims = defaultdict(list)
    for claim in _claims_on(list(tables), repository.pk, repository.shared_warehouse):
        claims[claim.table].append(claim)
    return claims


def _grouped(repository: Repository, claims: list[TableClaim]) -> list[Clash]:
    by_writer = defaultdict(list)
    for claim in claims:
        by_writer[claim.repository_id, claim.release_id, claim.preparation_id].append(claim)
    return [
        Clash(
            owner=_in_words(alike[0], repository),
            repository=alike[0].repository,
            tables=sorted(each.table for each in alike),
            release_id=alike[0].release_id,
        )
        for alike in by_writer.values()
    ]


def _in_words(claim: TableClaim, seen_from: Repository) -> str:
    if claim.repository_id != seen_from.pk:
        return "another repository"  # whose names the reader may have no right to see
    if claim.release:
        return f"release “{claim.release}”"
    if claim.preparation:
        return f"data preparation “{claim.preparation}”"
    return "an upload"
