from django import template
from django.utils import timezone

from scheduling.models import Errand

register = template.Library()

SOONEST, LATEST = 40, 2000  # milliseconds


@register.filter
def next_look(errand: Errand) -> str:
    """An htmx trigger to ask after an errand again: soon at first, and less often the longer it takes."""
    waited = (timezone.now() - errand.created_at).total_seconds() * 1000
    return f"load delay:{min(max(waited / 4, SOONEST), LATEST):.0f}ms"
