"""Lists of repositories."""

import json
from pathlib import Path

from repomine.sources.address import parse
from repomine.sources.manifest import pinned
from repomine.sources.model import Login, Source


def read_list(path: Path) -> list[tuple[Source, Login | None]]:
    text = path.read_text("utf-8-sig")
    if text.startswith("{"):
        return [(source, None) for source in pinned(json.loads(text))]
    lines = (line.strip() for line in text.splitlines())
    return [parse(line, path.parent) for line in lines if line and not line.startswith("#")]
