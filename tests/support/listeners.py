"""Small loopback servers that Formbeat calls out to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def http_server(answer):
    """Yields its URL. `answer(path, body)` returns a status, a body and, optionally, headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, body, *headers = answer(
                self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))
            )
            self.send_response(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_GET = do_POST = respond

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def webhook():
    """Keeps the JSON that it is sent, while its `status` is 200."""
    hook = SimpleNamespace(status=200, received=[], paths=[])

    def answer(path, body):
        if hook.status == 200:
            hook.received.append(json.loads(body))
            hook.paths.append(path)
        return hook.status, "ok"

    with http_server(answer) as hook.url:
        yield hook
