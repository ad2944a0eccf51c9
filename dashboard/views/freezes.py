from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from dashboard.forms.freezes import FreezeForm
from dashboard.views.base import Request, act, actor_of, form_pane, page, paginate, posted
from scheduling.models import Freeze, Repository, Role
from scheduling.selectors.access import repositories_for, role_of
from scheduling.selectors.freezes import freezes_for, held_by
from scheduling.services.freezes import freeze_end, freeze_start, require_freeze_rights


def create(request: Request, repository: Repository | None = None) -> HttpResponse:
    freeze = Freeze(repository=repository)
    require_freeze_rights(actor_of(request), freeze)
    return form_pane(
        request,
        FreezeForm(posted(request), instance=freeze),
        lambda: freeze_start(actor=actor_of(request), freeze=freeze),
        title=f"Freeze {repository or 'everything'}",
        intro="Schedules hold until the end time. Run now still works, and runs under way carry on. "
        "Schedules that Google still holds are not stopped.",
        submit="Freeze",
    )


def detail(request: Request, pk: int) -> HttpResponse:
    freeze = get_object_or_404(freezes_for(request.user), pk=pk)
    context = {
        "freeze": freeze,
        "held": paginate(request, held_by(freeze, request.user)),
        "can_end": (role_of(request.user, freeze.repository) or 0) >= Role.ADMIN,
        "can_run_in": set(repositories_for(request.user, Role.EDITOR).values_list("pk", flat=True)),
    }
    return page(request, "freezes/detail.html", context)


@require_POST
def end(request: Request, pk: int) -> HttpResponse:
    freeze = get_object_or_404(freezes_for(request.user), pk=pk)
    return act(
        request,
        lambda: freeze_end(actor=actor_of(request), freeze=freeze),
        done="Schedules are running again.",
        back=freeze,
    )
