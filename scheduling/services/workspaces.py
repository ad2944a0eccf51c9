"""Workspaces. Those of a `google` repository live at Google, so a worker changes them there first."""

import re

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from scheduling.actors import Actor
from scheduling.graph import Json
from scheduling.models import Channel, CompilationResult, Errand, Repository, Role, User, Workspace
from scheduling.models.workspaces import PLACEHOLDER, expand_overrides
from scheduling.overrides import SETTINGS, check_overrides, layered
from scheduling.selectors.access import require
from scheduling.services.backends import catalogue_for
from scheduling.services.editing import change, lock, remove, store
from scheduling.services.errands import errand_start
from scheduling.services.results import result_create

OVERRIDE_KEYS = ("defaultDatabase", "schemaSuffix", "tablePrefix")
MAX_OVERRIDE_LENGTH = 300


@transaction.atomic
def workspace_create(*, actor: Actor, workspace: Workspace) -> Errand | None:
    """If an errand comes back, the workspace exists only once that has succeeded."""
    repository = workspace.repository
    require(actor, Role.EDITOR, repository)
    lock(repository)
    workspace.clean_fields()
    _refuse_namesake(workspace)
    if repository.on_google:
        if workspace.branch:
            raise ValidationError({"branch": "At Google, a workspace's branch has the workspace's name."})
        return _ask_google(actor, workspace, exists=True)
    store(actor, workspace, None)
    return None


@transaction.atomic
def workspace_delete(*, actor: Actor, workspace: Workspace) -> Errand | None:
    """Its branch, tables and runs stay. If an errand comes back, it is gone only once that has succeeded."""
    require(actor, role_to_delete(workspace.repository), workspace.repository)
    if workspace.repository.on_google:
        return _ask_google(actor, workspace, exists=False)
    remove(actor, workspace)
    return None


def role_to_delete(repository: Repository) -> Role:
    """At Google, someone's uncommitted changes go with their workspace."""
    return Role.ADMIN if repository.on_google else Role.EDITOR


def workspaces_refresh(*, actor: Actor, repository: Repository) -> Errand | None:
    """Learn of the workspaces that people have made or deleted at Google."""
    require(actor, Role.VIEWER, repository)
    if not repository.on_google:
        return None
    return errand_start(mirror_google, user=actor.user, repository_id=repository.pk)


def workspace_compile(
    *, actor: Actor, workspace: Workspace, overrides: Json | None = None
) -> CompilationResult:
    """The result belongs to no release, so no schedule can run it."""
    return result_create(
        actor=actor,
        repository=workspace.repository,
        commitish=workspace.branch or workspace.name,
        overrides=layered(workspace.overrides, overrides or {}),
        workspace=workspace,
    )


@transaction.atomic
def workspace_overrides_save(*, actor: Actor, repository: Repository, overrides: Json) -> None:
    require(actor, Role.ADMIN, repository)
    change(actor, repository, workspace_overrides=check_workspace_overrides(overrides))


def check_workspace_overrides(overrides: Json) -> dict[str, str]:
    tidy = {key: text for key in OVERRIDE_KEYS if (text := overrides.get(key, "").strip())}
    for key, text in tidy.items():
        label, _, allowed = SETTINGS[key]
        if len(text) > MAX_OVERRIDE_LENGTH:
            raise ValidationError({key: f"{label} can have at most {MAX_OVERRIDE_LENGTH} characters."})
        try:
            check_overrides(expand_overrides({key: text}, "name"))
        except ValueError as error:
            raise ValidationError({key: f"{label} may hold only {allowed}, and {PLACEHOLDER}."}) from error
    return tidy


def _refuse_namesake(workspace: Workspace) -> None:
    """IDs that differ only in case, or by a hyphen for an underscore, would write the same tables."""
    alike = re.sub("[-_]", "[-_]", workspace.name)
    if other := workspace.repository.workspaces.filter(name__iregex=f"^{alike}$").first():
        message = f"This repository already has a workspace called “{other}”."
        raise ValidationError({"name": ValidationError(message, code="unique")})


def _ask_google(actor: Actor, workspace: Workspace, *, exists: bool) -> Errand:
    return errand_start(
        change_at_google,
        user=actor.user,
        repository_id=workspace.repository_id,
        name=workspace.name,
        exists=exists,
        user_id=actor.user and actor.user.pk,
        channel=actor.channel,
    )


def change_at_google(repository_id: int, name: str, exists: bool, user_id: int | None, channel: str) -> None:
    actor = Actor(User.objects.filter(pk=user_id or 0).first(), Channel(channel))
    for repository in Repository.objects.filter(pk=repository_id):
        catalogue = catalogue_for(repository)
        (catalogue.create_workspace if exists else catalogue.delete_workspace)(repository.name, name)
        with transaction.atomic():
            lock(repository)
            stored = repository.workspaces.filter(name=name).first()
            if exists and not stored:
                store(actor, Workspace(repository=repository, name=name), None)
            elif stored and not exists:
                remove(actor, stored)


def mirror_google(repository_id: int) -> None:
    asked_at = timezone.now()
    for repository in Repository.objects.filter(pk=repository_id):
        names = set(catalogue_for(repository).workspaces(repository.name))
        with transaction.atomic():
            lock(repository)
            # One that was made while Google was answering may be missing from the answer.
            repository.workspaces.filter(created_at__lt=asked_at).exclude(name__in=names).delete()
            new = names - set(repository.workspaces.values_list("name", flat=True))
            Workspace.objects.bulk_create(Workspace(repository=repository, name=name) for name in new)
