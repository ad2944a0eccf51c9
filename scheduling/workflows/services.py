from django.core.exceptions import ValidationError
from django.db import transaction

from scheduling.access.authorisations import workflow_authorise
from scheduling.access.identities import check_account_limit, check_identity
from scheduling.access.roles import require
from scheduling.audit.actors import Actor
from scheduling.audit.editing import lock, remove
from scheduling.models import AlertDestination, Role, WorkflowConfig
from scheduling.releases.promoted import refuse_promotion_cycle
from scheduling.schedules.configurations import begin_edit, finish_edit
from scheduling.schedules.stranding import refuse_stranding
from scheduling.tables.ownership import share, tables_at_stake
from scheduling.tables.watching import forget_unwatched
from scheduling.workflows.conditions import check_start_options, following, store_conditions, tell_followers


@transaction.atomic
def workflow_save(*, actor: Actor, workflow: WorkflowConfig, overwrite: bool = False) -> WorkflowConfig:
    """With `overwrite`, its release may from now on write the selected tables that are another's."""
    stored = begin_edit(actor, workflow)
    check_identity(actor, workflow)
    check_account_limit(workflow)
    check_start_options(workflow)
    if stored and stored.release_id != workflow.release_id:
        _check_promotions(workflow)
    if workflow.live_result:
        _check_selection(actor, workflow, stored, overwrite=overwrite)
    elif workflow.preparation:
        raise ValidationError(f"Deploy “{workflow.preparation}” first: a schedule never runs the draft.")
    finish_edit(actor, workflow, stored)
    store_conditions(actor, workflow, stored)
    workflow_authorise(actor=actor, workflow=workflow)
    return workflow


def _check_selection(
    actor: Actor, workflow: WorkflowConfig, stored: WorkflowConfig | None, *, overwrite: bool
) -> None:
    result = workflow.live_result
    assert result is not None
    actions = result.select(workflow.selection)
    # Its runs are checked anyway, so an edit of anything else need not be held up.
    is_unchanged = stored and (stored.release_id, stored.selection) == (
        workflow.release_id,
        workflow.selection,
    )
    if workflow.release and not is_unchanged:
        tables = tables_at_stake(workflow.repository, result.graph, actions)
        share(actor, workflow.release, tables, confirmed=overwrite)


def _check_promotions(workflow: WorkflowConfig) -> None:
    for release in workflow.promotes_to.all():
        if workflow.release is None:
            raise ValidationError(f"“{release}” is promoted from “{workflow}”, so it must run a release.")
        refuse_promotion_cycle(release, workflow.release, field="release")


@transaction.atomic
def workflow_delete(*, actor: Actor, workflow: WorkflowConfig, leave_off_at_google: bool = False) -> None:
    require(actor, Role.ADMIN, workflow.repository)
    lock(workflow.repository)
    lock(workflow)  # against a tick
    followers = following([workflow]).filter(repository=workflow.repository)
    if names := list(followers.values_list("name", flat=True)):
        raise ValidationError(
            f"These workflows start after “{workflow}”: {', '.join(names)}. Edit them first."
        )
    if names := list(workflow.promotes_to.values_list("name", flat=True)):
        raise ValidationError(
            f"These releases are promoted from “{workflow}”: {', '.join(names)}. Edit them first."
        )
    if not leave_off_at_google:
        refuse_stranding(workflow)
    for destination in AlertDestination.objects.filter(workflow=workflow):
        remove(actor, destination)
    tell_followers([workflow])
    remove(actor, workflow)
    forget_unwatched(workflow.repository)
