"""Steps that many browser tests take."""

from playwright.sync_api import expect

PASSWORD = "correct horse battery"


def become_first_owner(page, formbeat, username="owner"):
    page.goto(formbeat.printed(r"first owner at (\S+)"))
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    page.get_by_role("button", name="Create and sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def sign_in(page, formbeat, username, password):
    page.goto(formbeat.url)
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def fill_in(page, opener, fields, submit=None):
    """Open a form by its link, and set its fields by their labels. True ticks a box."""
    page.get_by_role("link", name=opener, exact=True).first.click()
    form = page.locator("form:has(.pane-body)")
    for label, value in fields.items():
        control = form.get_by_label(label, exact=True)
        control.wait_for()
        if value is True:
            control.check()
        elif control.and_(form.locator("select")).count():
            control.select_option(label=value)
        else:
            control.fill(value)
    if submit:
        form.get_by_role("button", name=submit, exact=True).click()
    return form


def add_repository(page, formbeat, name, url, **fields):
    page.goto(f"{formbeat.url}/repositories/")
    fill_in(page, "Add repository", {"ID": name, "Git URL": url, **fields}, "Add")
    expect(page.get_by_role("heading", name="Releases & Scheduling")).to_be_visible()
