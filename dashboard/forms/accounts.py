from django import forms
from django.contrib.auth.forms import UserCreationForm

from dashboard.forms.base import PaneForm
from dashboard.forms.widgets import ZoneInput
from scheduling.models import User


class FirstOwnerForm(PaneForm, UserCreationForm):
    class Meta:
        model = User
        fields = ["username"]


class ProfileForm(PaneForm, forms.ModelForm):
    class Meta:
        model = User
        fields = ["time_zone"]
        widgets = {"time_zone": ZoneInput}


class TokenForm(PaneForm):
    name = forms.CharField(max_length=100, help_text="What it is for, such as “Airflow”.")
    days = forms.IntegerField(label="Expires after days", required=False, help_text="Leave empty for never.")
