from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from dashboard.forms.repositories import MemberForm
from dashboard.views.base import Request, actor_of, confirm, form_pane, in_repository, page, paginate, posted
from scheduling.models import Membership, Repository, Role
from scheduling.services.repositories import member_delete, member_save


@in_repository(Role.VIEWER)
def settings(request: Request, repository: Repository) -> HttpResponse:
    members = repository.memberships.select_related("user", "group").order_by("-role", "user__username", "pk")
    return page(request, "repositories/settings.html", {"members": paginate(request, members)})


@in_repository(Role.ADMIN)
def edit(request: Request, repository: Repository, pk: int | None = None) -> HttpResponse:
    member = get_object_or_404(repository.memberships, pk=pk) if pk else Membership(repository=repository)

    def save() -> str:
        member_save(actor=actor_of(request), membership=member)
        return reverse("repository_settings", args=[repository.pk])

    title = f"Role of {member}" if pk else "Add member"
    return form_pane(request, MemberForm(posted(request), instance=member), save, title=title, submit="Save")


@in_repository(Role.ADMIN)
def delete(request: Request, repository: Repository, pk: int) -> HttpResponse:
    member = get_object_or_404(repository.memberships, pk=pk)

    return confirm(
        request,
        lambda: member_delete(actor=actor_of(request), membership=member),
        then=reverse("repository_settings", args=[repository.pk]),
        title=f"Remove {member}?",
        intro=f"Unless they have a role by another route, they will no longer see {repository}.",
        submit="Remove",
    )
