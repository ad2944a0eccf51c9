"""From a bad commit to green again, as whoever is on call would do it."""

import re

from playwright.sync_api import expect

from tests.support.browser import add_repository, become_first_owner, fill_in
from tests.support.git import GitProject
from tests.support.listeners import webhook
from tests.support.scheduler import BREAKS_WHEN_RUN, FILES
from tests.support.servers import eventually


def test_from_alert_to_recovery_in_three_clicks(page, formbeat, tmp_path):
    git = GitProject(tmp_path / "project")
    git.commit(FILES, "Start the shop")
    become_first_owner(page, formbeat.serve())
    add_repository(page, formbeat, "shop", git.url)
    fill_in(page, "Create release", {"ID": "production"}, "Create")
    expect(page.locator(".badge.live")).to_be_visible()
    page.get_by_role("link", name="Releases & Scheduling").click()
    fill_in(page, "Create workflow", {"ID": "nightly", "Compile before each run": True}, "Create")
    state = page.get_by_role("heading", level=1)
    expect(state).to_have_text("nightly")
    workflow_page = page.url
    fill_in(page, "Run now", {}).get_by_role("button", name="Start run").dblclick()
    expect(state).to_have_text("Run #1 Succeeded")

    with webhook() as hook:
        page.get_by_role("link", name="Alerts").click()
        fill_in(page, "Add destination", {"Name": "On call", "Address": f"{hook.url}/s3cret"}, "Save")
        expect(page.get_by_role("button", name="Send a test")).to_be_visible()
        bad_commit = git.commit(BREAKS_WHEN_RUN, "Rename a column")
        page.goto(workflow_page)
        fill_in(page, "Run now", {}, "Start run")

        [alert] = eventually(lambda: hook.received)
        assert bad_commit[:7] in alert["message"]
        page.goto(re.search(r"http\S+", alert["message"])[0])
        expect(state).to_have_text("Run #2 Failed")
        expect(page.locator(".failure")).to_contain_text("missing_column")
        expect(page.locator(".diff ins")).to_have_text("+SELECT missing_column AS id")

        page.get_by_role("link", name="Roll back and rerun").click()
        page.get_by_role("button", name="Roll back and rerun").click()
        expect(state).to_have_text("Run #3 Succeeded")
        eventually(lambda: hook.received[-1]["title"] == "shop: nightly recovered")

    page.goto(workflow_page)
    expect(page.get_by_text("Release “production” is pinned")).to_be_visible()
    assert "s3cret" not in formbeat.log
