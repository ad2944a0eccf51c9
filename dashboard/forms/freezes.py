from datetime import timedelta
from typing import Any

from django import forms
from django.utils import timezone

from dashboard.forms.base import PaneForm
from scheduling.models import Freeze


class FreezeForm(PaneForm, forms.ModelForm[Freeze]):
    class Meta:
        model = Freeze
        fields = ["reason", "ends_at"]
        widgets = {"ends_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["ends_at"] = timezone.now() + timedelta(hours=2)
        self.fields["ends_at"].label = f"Ends at ({timezone.get_current_timezone_name()})"
