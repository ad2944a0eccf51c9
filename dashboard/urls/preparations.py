"""Data preparations, DuckDB tables and the Scheduling page."""

from django.urls import URLPattern, URLResolver, include, path

from dashboard.views import preparation_editor, preparations, schedules, tables

of_preparation = [
    path("", preparation_editor.editor, name="preparation"),
    path("sources/", preparation_editor.sources, name="preparation_sources"),
    path("run/", preparations.run, name="preparation_run"),
    path("deploy/", preparations.deploy, name="preparation_deploy"),
    path("schedule/", preparations.schedule, name="preparation_schedule"),
    path("export/", preparations.export, name="preparation_export"),
    path("delete/", preparations.delete, name="preparation_delete"),
    path("versions/", preparations.versions, name="preparation_versions"),
    path("versions/<int:number>/deploy/", preparations.deploy, name="preparation_redeploy"),
    path("versions/<int:number>/export/", preparations.export, name="preparation_version_export"),
]
of_repository: list[URLPattern | URLResolver] = [
    path("preparations/", preparations.index, name="preparations"),
    # A plus sign is in no ID, so these can't hide a preparation or a table.
    path("preparations/+create/", preparations.create, name="preparation_create"),
    path("preparations/+import/", preparations.import_file, name="preparation_import"),
    path("preparations/<slug:name>/", include(of_preparation)),
    path("tables/", tables.index, name="tables"),
    path("tables/+upload/", tables.upload, name="upload_create"),
    path("tables/+upload/<uuid:key>/", tables.review, name="upload"),
    path("tables/+upload/<uuid:key>/discard/", tables.discard, name="upload_discard"),
    path("tables/<str:table>/", tables.detail, name="table"),
    path("tables/<str:table>/download/", tables.download, name="table_download"),
    path("tables/<str:table>/download/<uuid:key>/", tables.fetch, name="table_fetch"),
]
urlpatterns = [
    path("scheduling/", schedules.index, name="schedules"),
    path("repositories/<int:repository_id>/", include(of_repository)),
]
