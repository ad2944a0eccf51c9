"""Who can get an account. An account by itself has no role anywhere."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.crypto import salted_hmac

from scheduling.models import User


class PasswordAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False  # owners create the accounts that have passwords

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        if not message_template.endswith(("logged_in.txt", "logged_out.txt")):  # those speak for themselves
            super().add_message(request, level, message_template, *args, **kwargs)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("profile")


class ProviderAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        verified = {
            each.email.rpartition("@")[2].lower() for each in sociallogin.email_addresses if each.verified
        }
        return not settings.SIGN_IN_DOMAINS or any(
            domain.lower() in verified for domain in settings.SIGN_IN_DOMAINS
        )


def first_owner_key() -> str | None:
    """The secret in the link that creates the first owner. It works only while there is none."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    return salted_hmac("formbeat.first-owner", "", algorithm="sha256").hexdigest()


def first_owner_advice() -> str:
    key = first_owner_key()
    return (
        f"Create the first owner at {settings.PUBLIC_URL}{reverse('first_owner', args=[key])}\n"
        if key
        else ""
    )
