from django.urls import include, path

from dashboard.views import workspaces

in_a_repository = [
    path("add-workspace/", workspaces.create, name="workspace_create"),
    path("workspace-overrides/", workspaces.edit_overrides, name="workspace_overrides"),
    path("workspaces/", workspaces.index, name="workspaces"),
    path("workspaces/<slug:name>/", workspaces.detail, name="workspace"),
    path("workspaces/<slug:name>/compile/", workspaces.compile_now, name="workspace_compile"),
    path("workspaces/<slug:name>/delete/", workspaces.delete, name="workspace_delete"),
]
urlpatterns = [path("repositories/<int:repository_id>/", include(in_a_repository))]
