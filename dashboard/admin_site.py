from typing import Any

from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse


class OwnersSite(admin.AdminSite):
    site_header = site_title = "Formbeat admin"
    index_title = "For platform owners"

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_superuser

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """There is one way to sign in: the one that limits failed attempts."""
        if request.user.is_authenticated:
            raise PermissionDenied("Only a platform owner can open the admin pages.")
        return redirect_to_login(reverse("admin:index"))
