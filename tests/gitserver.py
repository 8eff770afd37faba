"""A git server on loopback: `git http-backend`, with switches for what real servers and links do.

with GitServer(tmp_path) as server:  # serves the bare repositories under that folder
    server.url("name")
    server.login = ("user", "secret")
"""

import base64
import gzip
import os
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

_CHUNK = 16384


class Request(NamedTuple):
    path: str
    authorization: str | None
    body: bytes


class GitServer(ThreadingHTTPServer):
    """Clients are told apart by their user agent, which `GIT_HTTP_USER_AGENT` sets."""

    request_queue_size = 128

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = Path(root)
        self.login = None
        """The user and secret to insist on."""
        self.redirect = None
        """Another `GitServer`, to which every client that passes `login` is sent."""
        self.errors = []
        """How the next requests are answered: a status, or a status with headers and content."""
        self.public = False
        """Serve requests without credentials too. Wrong ones are still refused."""
        self.moved = {}
        """The new names of repositories, by their old ones."""
        self.answer = lambda request: None
        """May give a status, headers and content in place of the usual answer."""
        self.stall_after = None
        """The bytes of an answer after which nothing more is sent."""
        self.stalled = threading.Event()
        self.dumb = False
        """Serve plain files. The repository needs `git update-server-info`."""
        self.old_protocol = False
        self.rates = {}
        """Bytes a second, by client. Its connections share them."""
        self.sent = Counter()
        """Bytes, by client."""
        self.requests = []
        self.closing = threading.Event()
        self._free_at = {}
        self._lock = threading.Lock()

    def url(self, name=""):
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def pace(self, client, size):
        """Count bytes that are about to be sent, and wait as long as the client's rate asks."""
        with self._lock:
            self.sent[client] += size
            if client not in self.rates:
                return
            # A little slack makes up for oversleeping.
            start = max(self._free_at.get(client, 0), time.monotonic() - 0.01)
            due = start + size / self.rates[client]
            self._free_at[client] = due
        self.closing.wait(due - time.monotonic())


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        with suppress(ConnectionError):
            authorization = ", ".join(self.headers.get_all("Authorization", [])) or None
            request = Request(path=self.path, authorization=authorization, body=self._body())
            self.server.requests.append(request)
            self._send(*self._answer(request))

    do_POST = do_GET

    def _body(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["Transfer-Encoding"] == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2).removesuffix(b"\r\n")
            self.rfile.readline()
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def _answer(self, request):
        """A status, perhaps with headers and content."""
        server = self.server
        if server.errors:
            error = server.errors.pop(0)
            return error if isinstance(error, tuple) else (error,)
        chosen = server.answer(request)
        if chosen:
            return chosen
        if not self._is_admitted(request.authorization):
            return 401, [("WWW-Authenticate", 'Basic realm="git"')]
        target = request.path.removeprefix("/")
        name, _, rest = target.partition("/")
        if name in server.moved:
            return 301, [("Location", f"/{server.moved[name]}/{rest}")]
        if server.redirect:
            return 307, [("Location", server.redirect.url(target))]
        path, _, query = request.path.partition("?")
        if server.dumb:
            return self._plain_file(path)
        return self._from_git(path, query, request.body)

    def _is_admitted(self, authorization):
        login = self.server.login
        if not login:
            return True
        if authorization is None:
            return self.server.public
        return authorization == "Basic " + base64.b64encode(":".join(login).encode()).decode()

    def _plain_file(self, path):
        file = self.server.root / path.removeprefix("/")
        if ".." in path or not file.is_file():
            return (404,)
        return 200, [], file.read_bytes()

    def _from_git(self, path, query, body):
        protocol = None if self.server.old_protocol else self.headers["Git-Protocol"]
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": protocol or "",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        done = subprocess.run(["git", "http-backend"], input=body, capture_output=True, env=environment)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status, _, _ = headers.pop("Status", "200 OK").partition(" ")
        return int(status), headers.items(), content

    def _send(self, status, headers=(), content=b""):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", str(len(content)))):
            self.send_header(name, value)
        self.end_headers()
        server = self.server
        for start in range(0, len(content), _CHUNK):
            if server.stall_after is not None and start >= server.stall_after:
                server.stalled.set()
                server.closing.wait(120)
                return
            chunk = content[start : start + _CHUNK]
            server.pace(self.headers["User-Agent"], len(chunk))
            self.wfile.write(chunk)
