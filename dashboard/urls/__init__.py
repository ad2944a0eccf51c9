from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path

import dashboard.admin  # noqa: F401
from dashboard.views import freezes, health, history, overview, repositories

urlpatterns: list[URLPattern | URLResolver] = [
    path("", overview.home, name="home"),
    path("freezes/new/", freezes.create, name="freeze_all"),
    path("freezes/<int:pk>/", freezes.detail, name="freeze"),
    path("freezes/<int:pk>/end/", freezes.end, name="freeze_end"),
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
