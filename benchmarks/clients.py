"""Callers of a running Formbeat: a signed-in browser, and an API client with a token."""

import re
from html import unescape
from html.parser import HTMLParser
from typing import Any

import requests

from benchmarks.measuring import wait_for

TIMEOUT = 150  # seconds; the API waits up to 120 for a compile
ERROR_NOTICE = re.compile(r'class="notice error" role="alert">(.*)')
AWAITED_TASK = re.compile(r'hx-get="([^"]*[?;]task=\d+)"')
POLLING = re.compile(r'id="live" hx-get="[^"]*" hx-trigger="every (\d+)s"')


class Client(requests.Session):
    """Takes paths, and raises on an error. It follows no redirect, since one might lead elsewhere."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.trust_env = False

    def reply(self, method: str, path: str, **options: Any) -> requests.Response:
        """Whatever its status."""
        return self.request(method, self.url + path, timeout=TIMEOUT, allow_redirects=False, **options)

    def ask(self, method: str, path: str, **options: Any) -> requests.Response:
        response = self.reply(method, path, **options)
        if not response.ok:
            message = f"{method} {path} gave {response.status_code}: {response.text[:500]}"
            raise requests.HTTPError(message, response=response)
        return response


class Api(Client):
    def __init__(self, url: str, token: str) -> None:
        super().__init__(url)
        self.headers["Authorization"] = f"Bearer {token}"

    def read(self, name: str) -> Any:
        return self.ask("GET", f"/v1/{name}").json()

    def create(self, collection: str, message: dict[str, Any], **query: str) -> Any:
        return self.ask("POST", f"/v1/{collection}", json=message, params=query).json()


class Browser(Client):
    def __init__(self, url: str, session_key: str) -> None:
        super().__init__(url)
        self.cookies["sessionid"] = session_key

    def open(self, path: str, *, htmx: bool = False) -> str:
        response = self.ask("GET", path, headers={"HX-Request": "true"} if htmx else {})
        if moved := response.headers.get("Location") or response.headers.get("HX-Redirect"):
            raise requests.HTTPError(f"GET {path} led to {moved}", response=response)
        return response.text

    def await_text(self, path: str, text: str) -> str:
        """Follows the page when it moves on, and gives up as soon as it shows an error."""
        page = ""

        def look() -> str:
            nonlocal page
            response = self._ask_again(path, page)
            page = self.open(response.headers["Location"]) if response.is_redirect else response.text
            if error := ERROR_NOTICE.search(page):
                raise RuntimeError(f"{path} says: {error[1]}")
            return page if text in page else ""

        return wait_for(f"“{text}” on {path}", look)

    def _ask_again(self, path: str, page: str) -> requests.Response:
        """For the task that the page is waiting for, since a plain request would start another."""
        if awaited := AWAITED_TASK.search(page):
            return self.ask("GET", unescape(awaited[1]))
        if '<input type="hidden" name="task"' in page:
            return self.send_form(path, page)
        return self.ask("GET", path)

    def send_form(self, path: str, page: str, *, files: Any = None, **entered: Any) -> requests.Response:
        """The fields of a page, with these changes."""
        return self.ask("POST", path, data=fields_of(page) | entered, files=files)

    def submit(self, path: str, page: str, **entered: Any) -> str:
        """Send a form, and return the path that this leads to."""
        response = self.send_form(path, page, **entered)
        if not response.is_redirect:
            errors = re.findall(r'class="[^"]*error[^"]*"[^>]*>\s*([^<]+)', response.text)
            raise requests.HTTPError(f"POST {path} was refused: {errors}", response=response)
        return response.headers["Location"]

    def fill_in(self, path: str, **entered: Any) -> str:
        return self.submit(path, self.open(path), **entered)


def fields_of(page: str) -> dict[str, list[str]]:
    """What a browser would send for a page's forms, left as they came."""
    reader = _FieldReader()
    reader.feed(page)
    return reader.fields


class _FieldReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, list[str]] = {}
        self.select = self.textarea = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        name, kind = given.get("name", ""), given.get("type")
        if tag == "select":
            self.select = name
        elif tag == "textarea":
            self.textarea = name
        elif tag == "option" and self.select and ("selected" in given or self.select not in self.fields):
            self.fields[self.select] = [given.get("value", "")]
        elif tag == "input" and name and ("checked" in given or kind not in ("checkbox", "radio", "file")):
            self.fields.setdefault(name, []).append(given.get("value", "on" if "checked" in given else ""))

    def handle_data(self, data: str) -> None:
        if self.textarea:
            self.fields[self.textarea] = [data.removeprefix("\n")]

    def handle_endtag(self, tag: str) -> None:
        if tag in ("select", "textarea"):
            self.select = self.textarea = ""
