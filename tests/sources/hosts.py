"""GitHub's search and GitLab's project lists on loopback, behaving as their documentation says.

    with Host([Project("team/app", url=path.as_uri())]) as host:
        subprocess.run([..., "github:user:team"], env={**os.environ, **host.environ})

A reply is a status, headers and a body. Time is the host's own: `host.sleep(seconds)` stands for a client's
wait.
"""

import json
import re
import shlex
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf
from urllib.parse import parse_qsl, unquote, urlencode

TOKEN_VARIABLES = (
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_PRIVATE_TOKEN",
    "GITLAB_ACCESS_TOKEN",
)
SEARCH_CAP = 1000


@dataclass
class Project:
    name: str
    url: str = ""
    """Where it is cloned from; by default a path on the host, which serves no git."""
    created: int = 1_500_000_000
    kilobytes: int = 0
    files: dict[str, str] = field(default_factory=dict)
    """Text by path, for code search."""
    language: str = ""
    private: bool = False
    id: int = 0


@dataclass
class Request:
    path: str
    parameters: dict[str, str]
    headers: dict[str, str]
    """By lower-case name."""
    body: dict | None = None


class Host:
    def __init__(self, projects=(), *, token="loopback-token", users=(), rate_limits=False, page_size=100):
        self.projects = list(projects)
        self.token = token
        self.users = users
        """The owners that GitLab knows as users, and not as groups."""
        self.rate_limits = rate_limits
        self.page_size = page_size
        self.requests = []
        self.refused = 0
        """How many requests went over a rate limit."""
        self.script = []
        """Replies to give first: (status, headers, body), "drop" to hang up, or None for the usual one."""
        self.edit = lambda request, reply: reply
        """Changes each usual reply."""
        self._slept = 0
        self._windows = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.host = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        for number, project in enumerate(self.projects, 1):
            project.id = project.id or number
            project.url = project.url or f"{self.url}/{project.name}.git"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environ(self):
        """Points both services here, and blanks the tokens of whoever runs the tests."""
        return dict.fromkeys(TOKEN_VARIABLES, "") | {
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITLAB_URL": self.url,
            "GITHUB_TOKEN": self.token,
            "GITLAB_TOKEN": self.token,
            "no_proxy": "127.0.0.1",
        }

    def use_tls(self, context):
        """Before it is started."""
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def now(self):
        return time.time() + self._slept

    def sleep(self, seconds):
        self._slept += seconds

    def reply(self, request):
        self.requests.append(request)
        scripted = self.script.pop(0) if self.script else None
        return scripted or self.route(request)

    def route(self, request):
        if match := re.fullmatch(r"/api/v3/search/(repositories|code)", request.path):
            return self.edit(request, self._search(request, is_code=match[1] == "code"))
        if match := re.fullmatch(r"/api/v4/(groups|users)/([^/]+)/projects", request.path):
            return self.edit(request, self._list_projects(request, kind=match[1], owner=unquote(match[2])))
        return 404, {}, {"message": "Not Found"}

    def paging(self, request, default_size):
        """The number and the size of the page that a request gets."""
        page = int(request.parameters.get("page", 1))
        size = int(request.parameters.get("per_page", default_size))
        return page, min(size, self.page_size)

    def link(self, request, **changes):
        return f'<{self.url}{request.path}?{urlencode(request.parameters | changes)}>; rel="next"'

    def _search(self, request, is_code):
        credentials = request.headers.get("authorization")
        if not request.headers.get("user-agent"):
            return 403, {}, {"message": "Please make sure your request has a User-Agent header"}
        if credentials not in (None, f"Bearer {self.token}"):
            return 401, {}, {"message": "Bad credentials"}
        if is_code and not credentials:
            return 401, {}, {"message": "Requires authentication"}
        remaining, headers = self._spend_quota(is_code, limit=30 if credentials and not is_code else 10)
        if remaining < 0:
            self.refused += 1
            return 403, headers, {"message": "API rate limit exceeded"}
        try:
            conditions = _conditions(request.parameters["q"], is_code)
        except (KeyError, ValueError) as error:
            errors = [{"message": f"bad query {error}"}]
            return 422, headers, {"message": "Validation Failed", "errors": errors}
        page, size = self.paging(request, default_size=30)
        if (page - 1) * size >= SEARCH_CAP:
            return 422, headers, {"message": "Only the first 1000 search results are available"}
        visible = [project for project in self.projects if credentials or not project.private]
        hits = [(project, path) for project in visible for path in (project.files if is_code else [""])]
        for condition in conditions:
            hits = [hit for hit in hits if condition(*hit)]
        available = hits[:SEARCH_CAP]
        if page * size < len(available):
            headers["Link"] = self.link(request, page=page + 1)
        items = [_item(project, path) for project, path in available[(page - 1) * size : page * size]]
        return 200, headers, {"total_count": len(hits), "incomplete_results": False, "items": items}

    def _spend_quota(self, bucket, limit):
        """Returns what is left of the minute's requests, and the headers that say so."""
        if not self.rate_limits:
            return 1, {}
        reset, used = self._windows.get(bucket, (0, 0))
        if self.now() >= reset:
            reset = int(self.now()) + 60
            used = 0
        self._windows[bucket] = reset, used + 1
        remaining = limit - used - 1
        return remaining, {"x-ratelimit-remaining": str(max(0, remaining)), "x-ratelimit-reset": str(reset)}

    def _list_projects(self, request, kind, owner):
        token = request.headers.get("authorization")
        asked = request.parameters
        if token not in (None, f"Bearer {self.token}"):
            return 401, {}, {"message": "401 Unauthorized"}
        visible = [project for project in self.projects if token or not project.private]
        projects = [project for project in visible if project.name.startswith(f"{owner}/")]
        if not projects or (owner in self.users) != (kind == "users"):
            return 404, {}, {"message": f"404 {kind.removesuffix('s').title()} Not Found"}
        if asked.get("include_subgroups") != "true":
            projects = [project for project in projects if project.name.rpartition("/")[0] == owner]
        projects.sort(key=lambda project: project.id, reverse=asked.get("sort") != "asc")
        page, size = self.paging(request, default_size=20)
        headers = {}
        if kind == "users" and asked.get("pagination") == "keyset":
            shown = [project for project in projects if project.id > int(asked.get("id_after", 0))][:size]
            if len(shown) == size:
                headers["Link"] = self.link(request, id_after=shown[-1].id)
        else:
            shown = projects[(page - 1) * size : page * size]
            if len(projects) <= 10_000:
                headers["x-total"] = str(len(projects))
            if page * size < len(projects):
                headers["Link"] = self.link(request, page=page + 1)
        with_statistics = token and kind == "users" and asked.get("statistics") == "true"
        return 200, headers, [_gitlab_project(project, with_statistics) for project in shown]


def with_fields(reply, **fields):
    """The reply, with these fields in its body."""
    status, headers, body = reply
    return status, headers, body | fields


def cut_short(reply):
    """The reply, broken off in mid-body."""
    status, headers, document = reply
    body = json.dumps(document).encode()
    return status, {**headers, "Content-Length": str(len(body))}, body[: len(body) // 2]


def _gitlab_project(project, with_statistics):
    entity = {"id": project.id, "path_with_namespace": project.name, "http_url_to_repo": project.url}
    if with_statistics:
        entity["statistics"] = {"repository_size": project.kilobytes * 1024, "commit_count": 0}
    return entity


def _item(project, path):
    repository = {"id": project.id, "full_name": project.name, "html_url": project.url}
    if path:
        return {"name": path.rpartition("/")[2], "path": path, "repository": repository}
    return repository | {"clone_url": project.url, "size": project.kilobytes}


def _conditions(query, is_code):
    words = shlex.split(query)
    if is_code and all(":" in word and not word.startswith("filename:") for word in words):
        raise ValueError("without a term")
    return [_condition(word, is_code, in_path="in:path" in words) for word in words if word != "in:path"]


def _condition(word, is_code, in_path):
    """One word of a query, as a test of a project and the path of a file in it."""
    name, _, value = word.partition(":")
    if name in ("user", "org"):
        return lambda project, path: project.name.startswith(f"{value}/")
    if name == "language":
        return lambda project, path: project.language == value
    if name == "extension":
        return lambda project, path: path.endswith(f".{value}")
    if name == "filename":
        return lambda project, path: path.rpartition("/")[2] == value
    if name == "created" and not is_code:
        low, high = _range(value, lambda text: datetime.fromisoformat(text).astimezone(UTC).timestamp())
        return lambda project, path: low <= project.created <= high
    if name == "size":
        low, high = _range(value, int)
        if is_code:
            return lambda project, path: low <= len(project.files[path]) <= high
        return lambda project, path: low <= project.kilobytes <= high
    if in_path:
        return lambda project, path: word in path
    return lambda project, path: word in (project.files[path] if is_code else project.name)


def _range(value, read):
    if ".." in value:
        return tuple(map(read, value.split("..")))
    if value.startswith(">="):
        return read(value.removeprefix(">=")), inf
    if value.startswith("<="):
        return -inf, read(value.removeprefix("<="))
    return read(value), read(value)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.host.reply(self._request())
        if reply == "drop":
            return
        status, headers, body = reply
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _request(self):
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        return Request(path, dict(parse_qsl(query)), headers, json.loads(body or "null"))

    def date_time_string(self, timestamp=None):
        return formatdate(self.server.host.now(), usegmt=True)

    def log_message(self, *_):
        pass
