from django.core.exceptions import ValidationError

from scheduling.actors import Actor
from scheduling.models import User
from scheduling.services.audit import audit
from scheduling.services.leases import turnstile


def first_owner_create(*, actor: Actor, user: User) -> User:
    with turnstile():
        if User.objects.filter(is_superuser=True).exists():
            raise ValidationError("The first owner already exists. Sign in instead.")
        user.is_superuser = True
        user.save()
        audit(actor, "created", user, new={"Platform owner": True})
    return user


def time_zone_set(*, user: User, zone: str) -> None:
    user.time_zone = zone
    user.save(update_fields=["time_zone"])
