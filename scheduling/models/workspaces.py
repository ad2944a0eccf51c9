from django.db import models

from scheduling.models.fields import CommitishField, validate_id


class Workspace(models.Model):
    repository = models.ForeignKey("Repository", models.CASCADE, related_name="workspaces")
    name = models.CharField("ID", max_length=100, validators=[validate_id])
    branch = CommitishField(max_length=255, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(name="workspace_name_is_unique", fields=["repository", "name"])
        ]

    def __str__(self) -> str:
        return self.name
