from django.db import models

from scheduling.models.fields import validate_id


class DataPreparation(models.Model):
    repository = models.ForeignKey("Repository", models.CASCADE, related_name="preparations")
    name = models.CharField("ID", max_length=100, validators=[validate_id])
    # The deployed version, as a graph of one action, which its schedules run.
    live_result = models.ForeignKey(
        "CompilationResult", models.SET_NULL, null=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(name="preparation_name_is_unique", fields=["repository", "name"])
        ]

    def __str__(self) -> str:
        return self.name
