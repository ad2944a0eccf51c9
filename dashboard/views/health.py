from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache

from scheduling.models import Installation, Repository


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        problem = "" if Installation.load().is_ticking(timezone.now()) else "ticks are not being processed"
    except DatabaseError:
        problem = "the database does not answer"
    return HttpResponse(f"{problem or 'ok'}\n", content_type="text/plain", status=503 if problem else 200)


def banners(request: HttpRequest, repository: Repository | None = None) -> HttpResponse:
    """For pages that stay open: they too must say so when the scheduler stops."""
    return render(request, "shell/banners_now.html", {"repository": repository})
