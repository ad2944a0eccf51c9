from typing import Any

from crispy_forms.layout import Div
from django import forms

from dashboard.forms.base import Disclosure, PaneForm, VersionedForm
from scheduling.models import Membership, Repository, User
from scheduling.models.fields import seal

SECRETS = ("git_token", "ssh_key")


class SecretArea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None  # like PasswordInput, it never sends a secret back


class RepositoryForm(VersionedForm):
    git_token = forms.CharField(
        label="Access token",
        required=False,
        max_length=4000,
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )
    ssh_key = forms.CharField(
        label="SSH private key", required=False, max_length=20000, widget=SecretArea({"rows": 3})
    )
    forget_secrets = forms.BooleanField(label="Remove the stored token and key", required=False)

    class Meta:
        model = Repository
        fields = [
            "name",
            "git_url",
            "default_branch",
            "subfolder",
            "warehouse",
            "service_account",
            "known_host",
        ]
        widgets = {"known_host": forms.Textarea({"rows": 2})}
        help_texts = {
            "git_url": "An https://, ssh:// or file:// address.",
            "subfolder": "Where workflow_settings.yaml is, if not at the top.",
            "warehouse": "DuckDB runs on this server and needs no account.",
            "service_account": "Runs act as this account, unless their workflow names another.",
            "known_host": "A line of known_hosts, or the output of ssh-keyscan.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["git_url"].required = True
        self.fields["warehouse"].disabled = not self.is_new
        stored = [name for name in SECRETS if getattr(self.instance, name)]
        for name in stored:
            self.fields[name].help_text = "One is stored. Leave this empty to keep it."
        if not stored:
            self.drop("forget_secrets")

    def layout(self) -> list[Any]:
        private = self.present(*SECRETS, "known_host", "forget_secrets")
        return [
            "name",
            "git_url",
            Div("default_branch", "subfolder", css_class="row"),
            Div("warehouse", Div("service_account", css_class="when-bigquery"), css_class="row"),
            Disclosure(self, "Private repository", *private, in_use="forget_secrets" in self.fields),
        ]

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        for name in SECRETS:
            if data.get(name) or data.get("forget_secrets"):
                setattr(self.instance, name, seal(data.get(name, "")))
        return data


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
            self.fields["user"].queryset = User.objects.filter(is_active=True).order_by("username")  # type: ignore[attr-defined]
            self.fields["group"].label = "Or a group"
