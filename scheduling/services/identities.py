"""As whom a workflow or a run acts, and who may choose that."""

from django.core.exceptions import PermissionDenied, ValidationError

from scheduling.actors import Actor
from scheduling.models import ReleaseConfig, Run, ServiceAccount, WorkflowConfig
from scheduling.selectors.access import require_act_as

MAX_ACCOUNTS = 100


def effective_account(subject: WorkflowConfig | Run) -> ServiceAccount | None:
    return None if subject.run_as_user_id else subject.service_account or subject.repository.service_account


def check_identity(actor: Actor, subject: WorkflowConfig | Run) -> None:
    if subject.run_as_user_id and subject.service_account_id:
        raise ValidationError("Choose a service account or your own credentials, not both.")
    if subject.run_as_user_id and actor.user and actor.user != subject.run_as_user:
        raise PermissionDenied(
            f"This runs with the credentials of {subject.run_as_user}. Attach your own, or a service account."
        )
    account = effective_account(subject)
    if subject.repository.on_bigquery and not (account or subject.run_as_user_id):
        raise ValidationError({"service_account": "Choose a service account: the repository has no default."})
    require_act_as(actor, account)


def check_account_limit(workflow: WorkflowConfig) -> None:
    others = WorkflowConfig.objects.filter(repository=workflow.repository).exclude(pk=workflow.pk)
    accounts = {*others.values_list("service_account", flat=True), workflow.service_account_id} - {None}
    if len(accounts) > MAX_ACCOUNTS:
        message = f"A repository's workflows can use at most {MAX_ACCOUNTS} different service accounts."
        raise ValidationError({"service_account": message})


def require_release_identities(actor: Actor, release: ReleaseConfig) -> None:
    """Whoever changes a release's code decides what its workflows' identities will execute."""
    workflows = release.workflows.select_related("service_account", "repository__service_account")
    require_act_as(actor, *map(effective_account, workflows))
