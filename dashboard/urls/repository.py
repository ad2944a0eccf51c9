"""Everything under /repositories/<id>/."""

from django.urls import path

from dashboard.views import (
    alerts,
    configurations,
    freezes,
    health,
    history,
    members,
    releases,
    repositories,
    reruns,
    results,
    runs,
    workflows,
)
from dashboard.views.base import in_repository
from scheduling.models import ReleaseConfig, Role, WorkflowConfig

urlpatterns = [
    path("", repositories.scheduling, name="repository"),
    path("banners/", in_repository(Role.VIEWER)(health.banners), name="repository_banners"),
    path("settings/", repositories.settings, name="repository_settings"),
    path("settings/edit/", repositories.edit, name="repository_edit"),
    path("settings/delete/", repositories.delete, name="repository_delete"),
    path("settings/retry/", repositories.retry, name="repository_retry"),
    path("settings/members/add/", members.edit, name="member_add"),
    path("settings/members/<int:pk>/", members.edit, name="member_edit"),
    path("settings/members/<int:pk>/remove/", members.delete, name="member_remove"),
    path("freeze/", in_repository(Role.ADMIN)(freezes.create), name="freeze_repository"),
    path("alerts/", alerts.index, name="alerts"),
    path("alerts/add/", alerts.edit, name="destination_add"),
    path("alerts/<int:pk>/", alerts.edit, name="destination_edit"),
    path("alerts/<int:pk>/delete/", alerts.delete, name="destination_delete"),
    path("alerts/<int:pk>/test/", alerts.test, name="destination_test"),
    path("new-release/", releases.edit, name="release_create"),
    path("releases/<slug:name>/", releases.detail, name="release"),
    path("releases/<slug:name>/edit/", releases.edit, name="release_edit"),
    path("releases/<slug:name>/delete/", releases.delete, name="release_delete"),
    path("releases/<slug:name>/compile/", releases.compile_now, name="release_compile"),
    path("releases/<slug:name>/unpin/", releases.unpin, name="release_unpin"),
    path("results/<uuid:key>/", results.detail, name="result"),
    path("results/<uuid:key>/actions/<int:number>/", results.action, name="result_action"),
    path("results/<uuid:key>/execute/", results.execute, name="result_execute"),
    path("results/<uuid:key>/pin/", results.pin, name="result_pin"),
    path("new-workflow/", workflows.edit, name="workflow_create"),
    path("workflows/<slug:name>/", workflows.detail, name="workflow"),
    path("workflows/<slug:name>/edit/", workflows.edit, name="workflow_edit"),
    path("workflows/<slug:name>/delete/", workflows.delete, name="workflow_delete"),
    path("workflows/<slug:name>/run/", workflows.run_now, name="workflow_run"),
    *(
        path(
            f"{noun}s/<slug:name>/{verb}/",
            configurations.pause,
            {"model": model, "paused": paused},
            f"{noun}_{verb}",
        )
        for noun, model in (("release", ReleaseConfig), ("workflow", WorkflowConfig))
        for verb, paused in (("pause", True), ("resume", False))
    ),
    path("runs/", history.of_repository, name="history"),
    path("runs/<int:pk>/", runs.detail, name="run"),
    path("runs/<int:pk>/graph/", runs.graph, name="run_graph"),
    path("runs/<int:pk>/timeline/", runs.timeline, name="run_timeline"),
    path("runs/<int:pk>/changes/", runs.changes, name="run_changes"),
    path("runs/<int:pk>/rerun/", reruns.rerun, name="run_again"),
    path("runs/<int:pk>/roll-back/", reruns.roll_back, name="run_roll_back"),
    path("runs/<int:pk>/actions/<int:action_id>/", runs.action, name="run_action"),
    path("runs/<int:pk>/cancel/", runs.cancel, name="run_cancel"),
    path("runs/<int:pk>/delete/", runs.delete, name="run_delete"),
    path("runs/<int:pk>/hold/", runs.hold, name="run_hold"),
    path("runs/<int:pk>/lift-hold/", runs.lift_hold, name="run_lift_hold"),
]
