"""Builds archives for tests, and serves them on loopback.

tar({"app/a.py": "x = 1\\n", "app/run": Executable("true\\n")}, "gz")
with ArchiveServer() as server:
    url = server.put("app.zip", zipped({"a.py": ""}))
"""

import hashlib
import io
import stat
import tarfile
import zipfile
from typing import NamedTuple
from urllib.parse import unquote

from tests.gitserver import GitServer, _Handler
from tests.repos import START, Executable, Symlink

FOLDER = object()


class HardLink(NamedTuple):
    target: str


def _pairs(members):
    return members.items() if isinstance(members, dict) else members


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def tar(members, compression="", time=START, **options):
    """`members` has contents by name, or pairs of the two."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}", **options) as archive:
        for name, content in _pairs(members):
            header = tarfile.TarInfo(name)
            header.mtime = time
            data = b""
            if content is FOLDER:
                header.type = tarfile.DIRTYPE
            elif isinstance(content, Symlink | HardLink):
                header.type = tarfile.SYMTYPE if isinstance(content, Symlink) else tarfile.LNKTYPE
                header.linkname = content.target
            elif isinstance(content, Executable):
                header.mode = 0o755
                data = _bytes(content.content)
            else:
                data = _bytes(content)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return packed.getvalue()


def zipped(members, time=(2020, 9, 13, 12, 26, 40), compression=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in _pairs(members):
            header = zipfile.ZipInfo(f"{name}/" if content is FOLDER else name, time)
            data = b"" if content is FOLDER else content
            if isinstance(content, Symlink):
                header.external_attr = (stat.S_IFLNK | 0o777) << 16
                data = content.target
            elif isinstance(content, Executable):
                header.external_attr = (stat.S_IFREG | 0o755) << 16
                data = content.content
            archive.writestr(header, data, compression)
    return packed.getvalue()


class ArchiveServer(GitServer):
    """It has the switches of `GitServer`, and serves what was `put` in place of repositories."""

    def __init__(self):
        super().__init__(root="unused")
        self.RequestHandlerClass = _FileHandler
        self.files = {}
        self.has_etags = True
        self.downloads = []
        """The name of each file whose content was sent."""
        self.cuts = 0
        """So many of the next downloads break off halfway."""

    def put(self, name, content):
        self.files[name] = content
        return self.url(name)


class _FileHandler(_Handler):
    do_HEAD = _Handler.do_GET

    def _from_git(self, path, query, body):
        name = unquote(path.removeprefix("/"))
        content = self.server.files.get(name)
        if content is None:
            return (404,)
        if self.command == "GET":
            self.server.downloads.append(name)
        etag = ("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
        return 200, [etag] if self.server.has_etags else [], content

    def _send(self, status, headers=(), content=b""):
        is_cut = self.command == "GET" and self.server.cuts > 0
        if not (is_cut or self.command == "HEAD"):
            super()._send(status, headers, content)
            return
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", str(len(content)))):
            self.send_header(name, value)
        self.end_headers()
        if is_cut:
            self.server.cuts -= 1
            self.wfile.write(content[: len(content) // 2])
