import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve
from playwright.sync_api import expect

from tests.support.browser import sign_in


def sign_in_to_the_demo(page, formbeat):
    formbeat.serve("--demo")
    sign_in(page, formbeat, "demo", formbeat.printed(r"with the password (\S+)"))
    expect(page.get_by_role("link", name="dev-build #")).to_have_count(1)
    expect(page.get_by_text("The assertion failed")).to_be_visible()


def test_the_demo_has_a_breakage_to_practise_on_and_keeps_its_data(page, formbeat):
    sign_in_to_the_demo(page, formbeat)
    page.get_by_role("link", name="dev-build #").click()
    expect(page.get_by_role("region", name="A sample of the offending rows")).to_contain_text("ordered_on")
    expect(page.locator(".diff del")).to_have_text("-WHERE NOT is_refunded")
    page.get_by_role("link", name="Roll back and rerun").click()
    page.get_by_role("button", name="Roll back and rerun").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded")

    assert formbeat.stop() == 0
    assert "Traceback" not in formbeat.log
    formbeat.serve("--demo")
    page.goto(page.url)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded")


def test_a_missing_program_is_named(formbeat):
    bare = formbeat.environment | {"PATH": str(formbeat.home)}
    done = subprocess.run([*formbeat.command, "serve", "--demo"], env=bare, capture_output=True, text=True)
    assert done.returncode == 1
    assert "git" in done.stderr
    assert "npm" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_failed_request_is_never_silent(page, formbeat):
    sign_in_to_the_demo(page, formbeat)
    page.goto(f"{formbeat.url}/repositories/1/")
    formbeat.stop()
    page.get_by_role("link", name="Create release").click()
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")


def test_a_workflow_can_be_run_by_keyboard_alone(page, formbeat):
    sign_in_to_the_demo(page, formbeat)
    page.goto(f"{formbeat.url}/repositories/1/workflows/nightly/")
    for name in ("Skip to content", "Run now", "Start run"):
        control = page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name))
        expect(control).to_be_attached()
        for _ in range(20):
            page.keyboard.press("Tab")
            if control.and_(page.locator(":focus")).count():
                break
        expect(control).to_be_focused()
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Succeeded")


def test_axe_finds_nothing_serious_on_any_kind_of_page_in_light_or_dark(page, formbeat):
    sign_in_to_the_demo(page, formbeat)
    waiting, seen, found = ["/"], {"/"}, set()
    while waiting:
        path = waiting.pop(0)
        assert page.goto(formbeat.url + path).ok, path
        for scheme, width in (("light", 1440), ("dark", 390)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            violations = Axe().run(page).response["violations"]
            serious = [each for each in violations if each["impact"] in ("serious", "critical")]
            found |= {(path, each["id"], each["nodes"][0]["html"][:150]) for each in serious}
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        for link in page.locator(
            "a[href^='/']:not([href^='/admin/'], [href^='/static/'], [href$='/export/'])"
        ).evaluate_all("links => links.map(a => a.getAttribute('href'))"):
            if (name := resolve(link.split("?")[0]).url_name) not in seen:
                seen.add(name)
                waiting.append(link)
    assert len(seen) > 30
    assert not found


@pytest.mark.parametrize(("name", "value"), [("FORMBEAT_RUN_SLOTS", "many"), ("FORMBEAT_URL", "example.com")])
def test_a_bad_setting_is_named(formbeat, name, value):
    variables = formbeat.environment | {name: value}
    done = subprocess.run([*formbeat.command, "serve"], env=variables, capture_output=True, text=True)
    assert done.stderr.startswith(f"Formbeat can't start: {name} must")
