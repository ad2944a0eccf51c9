from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path

from dashboard.views import health, history, repositories

urlpatterns: list[URLPattern | URLResolver] = [
    path("", repositories.index, name="home"),
    path("banners/", health.banners, name="banners"),
    path("runs/", history.everywhere, name="all_history"),
    path("repositories/", repositories.index, name="repositories"),
    path("repositories/add/", repositories.create, name="repository_add"),
    path("repositories/<int:repository_id>/", include("dashboard.urls.repository")),
    path("", include("dashboard.urls.preparations")),
    path("", include("dashboard.urls.workspaces")),
    path("", include("dashboard.urls.google")),
    path("", include("dashboard.urls.operations")),
    path("", include("dashboard.api.urls")),
    path("accounts/", include("dashboard.urls.accounts")),
    path("admin/", admin.site.urls),
]
