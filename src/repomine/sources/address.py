"""One repository, as people type it: a URL, git's short form for SSH, `owner/name`, a folder, or an archive.

Every spelling of one repository gets the same key, so it is mined and cloned once. Addresses come from lists
and servers that we do not trust, so none may read as an option to git or ssh, name a remote helper, or hold a
control character. Credentials are split off here, and reach no `Source` and no message.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from repomine.errors import UsageError
from repomine.sources.source import Login, Source

MAX_ADDRESS = 4096
SEARCH_PREFIXES = ("github:", "github-code:", "gitlab:")
PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
ARCHIVE_ENDING = r"(?i)\.(zip|jar|war|aar|whl|egg|nupkg|crate|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$"
UNREAD_ARCHIVE = r"(?i)\.(7z|rar|tzst|tar\.(zst|lz|lz4|lzma|z))$"
ARCHIVE_MARK = "#archive"
"""After an address, it says that this is an archive's, whatever its ending."""

_ALIASES = {
    "www.github.com": "github.com",
    "ssh.github.com:443": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com:443": "gitlab.com",
}
_PUBLIC = ("github.com", "gitlab.com")
_WITHOUT_SUBGROUPS = ("github.com", "bitbucket.org", "codeberg.org")
_SERVICE_ACCOUNTS = ("", "git", "gitea", "forgejo", "gitlab", "gogs")
# The shortest token of any service. Clone buttons put plain user names into URLs too.
_TOKEN_LENGTH = 20

_HOST = r"\w[\w.-]*|\[[0-9a-fA-F:.]+\]"
_UNREADABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_URL = re.compile(
    r"(?:git\+)?(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<authority>[^/?#]*)(?P<rest>.*)", re.IGNORECASE
)
_AUTHORITY = re.compile(rf"(?:(?P<credentials>.*)@)?(?P<host>{_HOST})(?::(?P<port>[0-9]{{0,5}}))?")
_SCHEMELESS = re.compile(
    r"(?:[^/@:]+:[^/@]+@)?"  # A user and a password.
    r"(?:\w[\w-]*\.)*"  # Subdomains.
    r"(?:\w[\w-]*\.[a-z]{2,}|localhost|[0-9]+\.[0-9]+|\w[\w-]*:[0-9]+)/",  # An end that only a host has.
    re.IGNORECASE,
)
_SCP = re.compile(rf"(?:(?P<user>\w[\w.-]*)@)?(?P<host>{_HOST}):(?P<path>[^\s:@\\-][^\s:@\\]*)")
_SHORT = re.compile(r"(?P<owner>[A-Za-z0-9][\w-]*)/(?P<name>[\w.-]+)/?", re.ASCII)
_PAGE = re.compile(
    r"(?:-/)?(?P<kind>tree|blob|blame|commits?|tags|releases/tag|src/(?:branch|tag|commit)|src)/(?P<ending>.+)"
)
"""What follows a repository's path, where a page shows one branch, tag or commit."""
_GITHUB_PATH = re.compile(r"[\w-]+/[\w.-]+", re.ASCII)


class UrlParts(NamedTuple):
    """The parts of a URL that is not a file's."""

    scheme: str
    user: str
    secret: str
    host: str
    """With its port, unless that is the scheme's own."""
    rest: str

    @property
    def has_secret(self) -> bool:
        return bool(self.secret) or len(self.user) >= _TOKEN_LENGTH


def parse(text: str, base: Path | None = None) -> tuple[Source, Login | None]:
    """The repository that `text` names, and the credentials typed into it.

    A relative path is looked for under `base`, then in the working directory.
    """
    text = text.strip()
    if len(text) > MAX_ADDRESS:
        raise UsageError(f"an address of {len(text):,} characters is over the limit of {MAX_ADDRESS:,}")
    if not text:
        raise UsageError("no repository is named")
    if _UNREADABLE.search(text):
        raise _refusal(text, "it holds a control character or a byte that is not UTF-8")
    if text.startswith("-"):
        raise _refusal(text, "it starts with '-', like an option; write a folder as ./NAME")
    if names_archive(text, base):
        from repomine.sources.archives.addresses import lone

        return lone(text, base)
    if _URL.match(text):
        return remote(text)
    if text.startswith(("/", "./", "../", "~")) or text in (".", ".."):
        path = os.path.expanduser(text)
        return local(find(path, base) or os.path.join(base or "", path)), None
    found = find(text, base)
    short = _SHORT.fullmatch(text)
    # Beside a clone of dask, the package folder dask/dask must not hide GitHub's dask/dask.
    if found and (not short or is_repository(found)):
        return local(found), None
    if short:
        return _hosted(text, "github.com", [short["owner"], short["name"]], scheme="https"), None
    if lacks_scheme(text):
        return remote(f"https://{text}")
    return _scp(text), None


def lacks_scheme(text: str) -> bool:
    """Whether it starts with a host, as `example.org/app` does."""
    return bool(_SCHEMELESS.match(text))


def names_archive(text: str, base: Path | None) -> bool:
    """By its ending. A folder or a repository on GitHub may be called `name.zip` too, and is none."""
    if text.endswith(ARCHIVE_MARK):
        return True
    if not re.search(r"(?i)zip|tar|\.([jwa]ar|whl|egg|nupkg|crate|t[gbx]?z|7z|rar)", text):
        return False  # This spares a list of a million repositories all that follows.
    url = _URL.fullmatch(text)
    if not url and lacks_scheme(text) and not find(text, base):
        url = _URL.fullmatch(f"https://{text}")
    if url and url["scheme"].lower() != "file":
        return url["scheme"].lower() not in ("ssh", "git") and _is_download(url["authority"], url["rest"])
    path = unquote(url["rest"]) if url else os.path.expanduser(text)
    if not _has_archive_ending(path):
        return False
    found = find(path, base)
    if found:
        return not os.path.isdir(found)
    if _SHORT.fullmatch(path):
        return bool(find(os.path.dirname(path), base))
    return not _SCP.fullmatch(path)


def _is_download(authority: str, rest: str) -> bool:
    path, _, query = rest.partition("#")[0].partition("?")
    host = authority.rpartition("@")[2].lower()
    segments = _segments(path)
    if _ALIASES.get(host, host) in (*_PUBLIC, *_WITHOUT_SUBGROUPS):
        is_page = segments[2:3] in (["blob"], ["tree"]) or "/-/blob/" in path or "/-/tree/" in path
        if len(segments) <= 2 or (is_page and "raw=" not in query):
            return False
    if host.endswith("github.com") and re.search(r"(/[^/]+){2}/(tarball|zipball|tar\.gz|zip)(/|$)", path):
        return host in ("api.github.com", "codeload.github.com") or segments[2] in ("tarball", "zipball")
    file = re.sub("/(download|content)$", "", path)  # SourceForge and Zenodo put these after the name.
    values = [part.partition("=")[2] for part in query.split("&")]
    return any(map(_has_archive_ending, [file, *values]))


def _has_archive_ending(name: str) -> bool:
    return bool(re.search(ARCHIVE_ENDING, name) or re.search(UNREAD_ARCHIVE, name))


def local(path: str) -> Source:
    """A repository to read in place. A work tree and its `.git` are one."""
    try:
        real = _work_tree(os.path.realpath(_work_tree(path.rstrip("/"))))
    except ValueError:
        raise _refusal(path, "its path holds a character that this system or locale cannot spell") from None
    if _UNREADABLE.search(real):
        raise _refusal(real, "it holds a control character or a byte that is not UTF-8")
    return Source(key=real, name=real, location=real, local=True)


def remote(url: str) -> tuple[Source, Login | None]:
    """A repository to fetch. Unlike `parse`, it never takes a name for a folder."""
    parts = _matched_url(url)
    if parts["scheme"].lower() == "file":
        if parts["authority"] not in ("", "localhost") or not parts["rest"].startswith("/"):
            raise _refusal(url, "a file URL is written file:///absolute/path")
        path = local(unquote(parts["rest"], errors="surrogateescape")).key
        return Source(key=path, name=path, location=f"file://{quote(path)}"), None
    server = url_parts(url)
    path, *_ = re.split("[?#]", server.rest, maxsplit=1)
    if server.scheme == "ssh":
        if unquote(server.user).startswith("-"):
            raise _refusal(url, "its user starts with '-', like an option")
        return _hosted(url, server.host, _segments(path), server.scheme, server.user), None
    source = _hosted(url, server.host, _segments(path), server.scheme)
    if server.scheme != "git" and server.has_secret:
        return source, Login(unquote(server.user), unquote(server.secret))
    return source, None


def url_parts(url: str) -> UrlParts:
    parts = _matched_url(url)
    scheme = parts["scheme"].lower()
    if scheme not in PORTS:
        raise _refusal(url, f"{scheme}:// is not one of https, http, ssh, git and file")
    # npm's addresses hold `/@scope/`, also on a server with a port.
    if "@" in parts["rest"].replace("/@", "/") and ":" in parts["authority"]:
        raise _refusal(url, "its password must have / ? # written as %2F %3F %23")
    authority = _AUTHORITY.fullmatch(parts["authority"])
    if not authority or int(authority["port"] or 0) > 65535:
        raise _refusal(url, "its host or port is malformed")
    user, _, secret = (authority["credentials"] or "").partition(":")
    host = authority["host"].lower().rstrip(".")
    port = int(authority["port"] or PORTS[scheme])
    if port != PORTS[scheme]:
        host += f":{port}"
    return UrlParts(scheme=scheme, user=user, secret=secret, host=host, rest=parts["rest"])


def _matched_url(url: str) -> re.Match[str]:
    parts = _URL.fullmatch(url)
    if not parts or _UNREADABLE.search(unquote(url)):
        raise _refusal(url, "it is not a well-formed URL")
    return parts


def page_revision(text: str) -> str | None:
    """What `parse` drops from a page's URL: its branch, tag or commit, with any path after that."""
    text = text.strip()
    url = _URL.fullmatch(f"https://{text}" if lacks_scheme(text) else text)
    if not url or not url["scheme"].lower().startswith("http"):
        return None
    host = url_parts(url[0]).host
    path, _, query = url["rest"].partition("#")[0].partition("?")
    segments = _segments(path)
    repository = _without_page(_ALIASES.get(host, host), segments)
    page = _PAGE.fullmatch("/".join(segments[len(repository) :]))
    if not page:
        return None
    ending = unquote(page["ending"])
    if ending.startswith("refs/"):
        return ending
    if page["kind"] in ("tags", "releases/tag", "src/tag") or "ref_type=tags" in query:
        return f"refs/tags/{ending}"
    if page["kind"] == "src/branch" or "ref_type=heads" in query:
        return f"refs/heads/{ending}"
    return ending


def is_repository(folder: str) -> bool:
    """Whether the folder is meant as a repository, sound or not."""
    if folder.rstrip("/").endswith(".git"):
        return True
    return any(os.path.lexists(os.path.join(folder, mark)) for mark in (".git", "HEAD"))


def shown(text: str) -> str:
    """`text` for a message: quoted, short, and without what may be credentials."""
    before, at, after = text.rpartition("@")
    if at and before not in ("git", "ssh://git"):
        scheme = re.match(r"[a-zA-Z+]+://", before)
        text = f"{scheme[0] if scheme else ''}***@{after}"
    text = re.sub(r"\?.+", "?***", text, flags=re.DOTALL)
    return repr(text if len(text) <= 120 else text[:117] + "...")


def _refusal(text: str, cause: str) -> UsageError:
    return UsageError(f"{shown(text)} is not a repository: {cause}")


def _work_tree(path: str) -> str:
    return path.removesuffix("/.git") or "/"


def _segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment]


def find(path: str, base: Path | None) -> str | None:
    """The path under `base` or in the working directory, wherever it first exists."""
    if base and not path.startswith("/") and os.path.exists(f"{base}/{path}"):
        return f"{base}/{path}"
    return path if os.path.exists(path) else None


def _scp(text: str) -> Source:
    """git's short form for SSH, and the causes for all that fits no form."""
    if text.lower().startswith(SEARCH_PREFIXES):
        raise _refusal(text, "it is a search, which is given as an argument of its own")
    if re.match(r"[\w+.-]+::", text):
        raise _refusal(text, "remote helpers are refused, since they run commands")
    if re.match(r"[A-Za-z]:[\\/]", text):
        raise _refusal(text, "it is a Windows path")
    parts = _SCP.fullmatch(text)
    is_mistyped_url = parts and not parts["user"] and parts["host"].lower() in (*PORTS, "file")
    if not parts or is_mistyped_url:
        raise _refusal(text, "there is no such folder, and it is neither a URL nor owner/name")
    user = parts["user"] or ""
    host = parts["host"].lower()
    segments = _segments(parts["path"])
    if _ALIASES.get(host, host) in _PUBLIC:
        return _hosted(text, host, segments, "ssh", user)
    if user not in _SERVICE_ACCOUNTS and not parts["path"].startswith(("/", "~")):
        segments.insert(0, f"~{user}")  # Such a path starts at that user's home.
    source = _hosted(text, host, segments, "ssh", user)
    return Source(key=source.key, name=source.name, location=text)


def _hosted(text: str, typed_host: str, segments: list[str], scheme: str, user: str = "") -> Source:
    """A repository on a server. `text` is the whole address, for messages."""
    host = _ALIASES.get(typed_host, typed_host)
    if host == "api.github.com" and segments[:1] == ["repos"]:
        host = "github.com"
        segments = segments[1:]
    if scheme.startswith("http"):
        segments = _without_page(host, segments)
    if segments[-1:] == [".git"]:
        segments = segments[:-1]
    path = "/".join(segments)
    plain_path = _plain_path(text, path, scheme)
    name = f"{host}/{plain_path}"
    if host not in _PUBLIC:
        authority = f"{user}@{host}" if user else host
        return Source(key=name, name=name, location=f"{scheme}://{authority}/{path}")
    if len(segments) < 2:
        search = "github:user:NAME" if host == "github.com" else "gitlab:GROUP"
        raise _refusal(text, f"it names an owner, whose repositories {search} finds")
    if host == "github.com" and not _GITHUB_PATH.fullmatch(plain_path):
        raise _refusal(text, "GitHub's names hold only letters, digits and - _ .")
    # Both services answer in the clear only to redirect, and a token must not travel that way.
    origin = f"ssh://{user or 'git'}@{typed_host}" if scheme == "ssh" else f"https://{host}"
    return Source(key=name.lower(), name=name, location=f"{origin}/{path.removesuffix('.git')}.git")


def _plain_path(text: str, path: str, scheme: str) -> str:
    """An address's path without escapes and `.git`, unless it is to be refused."""
    plain = unquote(path, errors="backslashreplace").removesuffix(".git")
    if _UNREADABLE.search(plain):
        raise _refusal(text, "its path holds a control character")
    if scheme == "ssh" and plain.startswith("-"):
        raise _refusal(text, "its path starts with '-', like an option")
    if not plain:
        raise _refusal(text, "it names a host alone")
    if any(segment in ("", ".", "..") for segment in plain.split("/")):
        raise _refusal(text, "its path has an empty part, '.' or '..'")
    if re.search(r"[@\s]", path):
        raise _refusal(text, "its path holds '@' or a space")
    return plain


def _without_page(host: str, segments: list[str]) -> list[str]:
    """Drops what a browser adds for a page within the repository."""
    if host in _WITHOUT_SUBGROUPS:
        return segments[:2]
    if segments and not segments[-1].endswith(".git"):
        # A page's mark follows an owner and a name, and is not last.
        for index in range(2, len(segments) - 1):
            if segments[index] in ("-", "tree", "blob"):
                return segments[:index]
    return segments
