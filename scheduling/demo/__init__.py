"""The sample project of `formbeat serve --demo`. It stores only settings: beat makes all of the history."""

import os
import shutil
import subprocess
from pathlib import Path

from django.db import transaction

from scheduling.actors import COMMAND_LINE
from scheduling.models import ReleaseConfig, Repository, User, WorkflowConfig
from scheduling.services.releases import release_save
from scheduling.services.repositories import repository_save
from scheduling.services.runs import workflow_run
from scheduling.services.workflows import workflow_save

DEMO_USER = "demo"
FILES = Path(__file__).parent


@transaction.atomic
def demo_install(*, folder: Path, password: str) -> None:
    """Does nothing the second time, so that whatever was changed or deleted since stays so."""
    if User.objects.filter(username=DEMO_USER).exists():
        return
    User.objects.create_superuser(DEMO_USER, password=password)
    _make_git_repository(folder)
    actor = COMMAND_LINE
    repository = repository_save(
        actor=actor, repository=Repository(name="coffee-shop", git_url=folder.as_uri())
    )
    production, dev = (
        release_save(actor=actor, release=ReleaseConfig(repository=repository, **settings))
        for settings in (
            {"name": "production", "commitish": "main", "cron": "0 * * * *"},
            {"name": "dev", "commitish": "dev", "overrides": {"schemaSuffix": "dev"}},
        )
    )
    nightly, *_ = (
        workflow_save(actor=actor, workflow=WorkflowConfig(repository=repository, **settings))
        for settings in (
            {"name": "nightly", "release": production, "cron": "30 2 * * *", "time_zone": "Europe/London"},
            {
                "name": "orders",
                "release": production,
                "cron": "* * * * *",
                "included_tags": ["hourly"],
                "include_dependencies": True,
            },
            {"name": "dev-build", "release": dev, "compile_first": True},
        )
    )
    workflow_run(actor=actor, workflow=nightly)


def _make_git_repository(folder: Path) -> None:
    def git(*arguments: str) -> None:
        identity = ["-c", "user.name=Formbeat demo", "-c", "user.email=demo@example.com"]
        without_settings = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}  # no signing, no hooks
        subprocess.run(
            ["git", *identity, *arguments], cwd=folder, env=without_settings, check=True, capture_output=True
        )

    def commit(files: str, message: str) -> None:
        shutil.copytree(FILES / files, folder, dirs_exist_ok=True)
        git("add", "--all")
        git("commit", "--allow-empty", "--message", message)

    folder.mkdir(exist_ok=True)
    git("init", "--initial-branch=main")
    commit("project", "Model orders, subscriptions and revenue")
    git("checkout", "-B", "dev")
    commit("dev", "Try out changes on dev")
    git("checkout", "main")
