from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from scheduling.actors import Actor
from scheduling.models import Freeze, Role
from scheduling.selectors.access import require
from scheduling.services.audit import audit
from scheduling.services.editing import store

LONGEST = timedelta(days=90)


def require_freeze_rights(actor: Actor, freeze: Freeze) -> None:
    require(actor, Role.ADMIN if freeze.repository else Role.OWNER, freeze.repository)


@transaction.atomic
def freeze_start(*, actor: Actor, freeze: Freeze) -> Freeze:
    require_freeze_rights(actor, freeze)
    freeze.starts_at, freeze.created_by = timezone.now(), actor.user
    freeze.full_clean()
    if not freeze.starts_at < freeze.ends_at <= freeze.starts_at + LONGEST:
        raise ValidationError({"ends_at": f"The end must be in the future, and within {LONGEST.days} days."})
    store(actor, freeze, None)
    return freeze


@transaction.atomic
def freeze_end(*, actor: Actor, freeze: Freeze) -> None:
    require_freeze_rights(actor, freeze)
    now = timezone.now()
    if not Freeze.objects.in_force(now).filter(pk=freeze.pk).update(ends_at=now):
        raise ValidationError("This freeze is already over.")
    audit(actor, "ended", freeze)
