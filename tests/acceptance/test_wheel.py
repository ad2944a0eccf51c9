"""What people install: the wheel, built from the sdist, in an environment of its own."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import requests

from tests.support.compose import ROOT
from tests.support.servers import eventually


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_installed_wheel_serves_the_demo_from_an_empty_folder(formbeat, tmp_path):
    environment = tmp_path / "environment"
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    venv.create(environment, symlinks=True)
    python("-m", "pip", "--python", environment, "install", "--no-deps", "--no-index", wheel)
    # The dependencies are borrowed. That folder's own .pth files, which lead to the checkout, are not read.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    formbeat.command = [environment / "bin" / "formbeat"]
    formbeat.environment.pop("PYTHONPATH", None)
    assert formbeat.shell("from django.conf import settings; print(settings.ASSETS)") == str(
        packages / "dashboard"
    )

    formbeat.serve("--demo")

    with requests.Session() as browser:
        sign_in = browser.get(formbeat.url)
        fields = {"login": "demo", "password": formbeat.printed("with the password (.+)")}
        home = browser.post(sign_in.url, data={"csrfmiddlewaretoken": browser.cookies["csrftoken"], **fields})
        assert "coffee-shop" in home.text
        assert (
            browser.get(f"{formbeat.url}/static/css/base.css").content
            == (ROOT / "static/css/base.css").read_bytes()
        )
    first_run = "SELECT state, reason FROM scheduling_run WHERE id = 1 AND finished_at IS NOT NULL"
    assert eventually(lambda: formbeat.query(first_run)) == [("succeeded", "")]
