from collections.abc import Mapping

from django.db import models
from django.urls import reverse

from scheduling.models.fields import CommitishField, validate_id

PLACEHOLDER = "${workspaceName}"


def expand_overrides(overrides: Mapping[str, str], name: str) -> dict[str, str]:
    """A dataset's name can't hold a hyphen, so hyphens become underscores, except in the project."""
    return {
        key: value.replace(PLACEHOLDER, name if key == "defaultDatabase" else name.replace("-", "_"))
        for key, value in overrides.items()
    }


class Workspace(models.Model):
    """A line of development. On a `google` repository, the row mirrors one of Dataform's own workspaces."""

    repository = models.ForeignKey("Repository", models.CASCADE, related_name="workspaces")
    name = models.CharField("ID", max_length=100, validators=[validate_id])
    # If empty: the branch with the workspace's name or, while there is none, the default branch.
    branch = CommitishField(max_length=255, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(name="workspace_name_is_unique", fields=["repository", "name"])
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("workspace", args=[self.repository_id, self.name])

    @property
    def overrides(self) -> dict[str, str]:
        return expand_overrides(self.repository.workspace_overrides, self.name)
