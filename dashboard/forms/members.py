from typing import Any

from django import forms

from dashboard.forms.base import PaneForm
from scheduling.models import Membership, User


class MemberForm(PaneForm, forms.ModelForm):
    class Meta:
        model = Membership
        fields = ["user", "group", "role"]
        help_texts = {
            "role": "Viewers read. Editors also compile, run, cancel and work on data preparations. "
            "Admins also manage releases, workflows, schedules and members."
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.drop("user", "group")
        else:
            fields: Any = self.fields
            fields["user"].queryset = User.objects.filter(is_active=True).order_by("username")
            fields["user"].empty_label = fields["group"].empty_label = "None"
            fields["group"].label = "Or a group"
