from django.http import HttpResponse
from django.utils import timezone

from dashboard.views.base import Request, page, paginate, search_text
from scheduling.selectors.expiry import Expiry
from scheduling.selectors.schedules import schedule_ids, schedule_rows

CHIPS = {"": "All", "preparation": "Data preparations", "workflow": "Workflows", "release": "Releases"}


def index(request: Request) -> HttpResponse:
    """Scheduling, across all of the user's repositories."""
    kind = request.GET.get("kind", "")
    ids = paginate(request, schedule_ids(request.user, kind=kind, search=search_text(request)), size=40)
    rows = schedule_rows(list(ids), Expiry(timezone.now()))
    return page(request, "schedules/index.html", {"ids": ids, "rows": rows, "chips": CHIPS, "kind": kind})
