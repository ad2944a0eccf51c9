"""Alerts, freezes and reruns."""

from datetime import timedelta
from typing import Any

from crispy_forms.layout import Div
from django import forms
from django.core.exceptions import ValidationError
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.forms.base import PaneForm, VersionedForm
from dashboard.forms.runs import FORECAST, RequestKeyForm
from dashboard.forms.widgets import offer_workflows
from scheduling.graph import Action
from scheduling.models import AlertDestination, CompilationResult, Freeze, Run
from scheduling.models.alerts import TROUBLES
from scheduling.models.fields import seal
from scheduling.selectors.forecasts import Forecast
from scheduling.services.plans import select_actions
from scheduling.services.reruns import repeat_of


class DestinationForm(VersionedForm):
    url = forms.CharField(
        label="Address", max_length=2000, widget=forms.PasswordInput({"autocomplete": "off"})
    )
    events = forms.MultipleChoiceField(
        label="Send an alert when",
        choices=[(event.value, event.label) for event in TROUBLES],
        widget=forms.CheckboxSelectMultiple,
        help_text="Each is followed by a word when it has recovered.",
    )

    class Meta:
        model = AlertDestination
        fields = ["name", "workflow", "events"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: Any = self.fields
        fields["name"].disabled, fields["name"].help_text = False, "Such as “On-call Slack”."
        fields["url"].required = self.is_new
        fields["url"].help_text = render_to_string("alerts/addresses.html", {"stored": not self.is_new})
        offer_workflows(fields["workflow"], self.instance.repository, none="All of this repository")

    def layout(self) -> list[Any]:
        return [Div("name", "workflow", css_class="row"), "url", "events"]

    def clean_url(self) -> None:
        self.instance.url = seal(self.cleaned_data["url"]) or self.instance.url


class FreezeForm(PaneForm, forms.ModelForm[Freeze]):
    class Meta:
        model = Freeze
        fields = ["reason", "ends_at"]
        widgets = {"ends_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["ends_at"] = timezone.now() + timedelta(hours=2)
        self.fields["ends_at"].label = f"Ends at ({timezone.get_current_timezone_name()})"


class RepeatForm(RequestKeyForm):
    """Shows what repeating a run would do. `instance` is that repeat, not yet saved."""

    fragments = [FORECAST]
    instance: Run

    @property
    def result(self) -> CompilationResult | None:
        return self.instance.result

    @property
    def selected(self) -> list[Action]:
        try:
            return select_actions(self.result, self.instance.selection) if self.result else []
        except ValidationError:  # starting it gives the reason
            return []

    def forecast(self) -> Forecast:
        return Forecast(self.instance, self.selected)

    def layout(self) -> list[Any]:
        return [Div(*(field.name for field in self.visible_fields()), css_class="selection"), FORECAST]


class RerunForm(RepeatForm):
    extent = forms.ChoiceField(
        label="Rerun",
        choices={"unfinished": "Only the failed and skipped actions", "everything": "Everything"},
        initial="unfinished",
        widget=forms.RadioSelect,
    )

    def __init__(self, data: Any, *, run: Run) -> None:
        super().__init__(data)
        if run.state == Run.State.SUCCEEDED:
            self.drop("extent")
        self.instance = repeat_of(
            run, everything="extent" not in self.fields or self["extent"].value() == "everything"
        )


class RollBackForm(RepeatForm):
    reason = forms.CharField(max_length=500, help_text="It shows wherever the pin has an effect.")

    def __init__(self, data: Any, *, run: Run, result: CompilationResult) -> None:
        super().__init__(data, initial={"reason": f"Run {run} of {run.title} failed on newer code"})
        self.instance = repeat_of(run, everything=True, result=result)
