"""How often technologies occur together, told by a keyword in files of one extension."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import repomine as rm

TABLES = {
    "technologies": "repo technology files incomplete",
    "together": "technology_a technology_b repos",
    "unmatched": "technology extension",
}
"""For `repomine studies`, which cannot build this study without a table."""


class Sign(NamedTuple):
    technology: str
    keyword: str
    extension: str


@dataclass
class Use:
    technology: str


@dataclass
class Seen:
    extension: str


UNMATCHED = """
SELECT DISTINCT * FROM (SELECT unnest(?::VARCHAR[]) AS technology, unnest(?::VARCHAR[]) AS extension)
WHERE extension NOT IN (SELECT extension FROM seen WHERE extension IS NOT NULL) ORDER BY ALL
"""
TOGETHER = """
SELECT a.technology AS technology_a, b.technology AS technology_b, count(*) AS repos
FROM used a JOIN used b ON a.repo = b.repo AND a.technology < b.technology
GROUP BY ALL ORDER BY repos DESC, technology_a, technology_b
"""


def read_signs(table: Path) -> tuple[Sign, ...]:
    signs = []
    rows = rm.read_table(table, ["technology", "keyword"], ["extension", "file extension"], exact=["keyword"])
    for row in rows:
        extension = (row.get("extension") or row.get("file extension", "")).lstrip("*.").lower()
        if not row["technology"] or not extension or set(extension) & set(' ,;/"'):
            raise rm.UsageError(
                f"{table}: the row {', '.join(row.values())!r} needs a technology, and one extension "
                "in the column 'extension'; give a technology several rows for several extensions"
            )
        signs.append(Sign(technology=row["technology"], keyword=row["keyword"], extension=extension))
    if not signs:
        raise rm.UsageError(f"{table} lists no technology")
    return tuple(sorted(set(signs)))


@rm.task(version=1)
def uses(signs: tuple[Sign, ...], file: rm.Blob) -> Iterator[Use | Seen | rm.Failure]:
    fitting = [sign for sign in signs if file.name.lower().endswith(f".{sign.extension}")]
    for extension in sorted({sign.extension for sign in fitting}):
        yield Seen(extension=extension)
    needs_content = any(sign.keyword for sign in fitting)
    if needs_content and file.unreadable:
        yield rm.Failure(file.unreadable, lasting=True)
        fitting = [sign for sign in fitting if not sign.keyword]
    found = {sign.technology for sign in fitting if not sign.keyword or sign.keyword.encode() in file.data}
    for technology in sorted(found):
        yield Use(technology=technology)


def query(sign: Sign) -> str:
    phrase = " ".join(sign.keyword.replace('"', " ").replace("\\", " ").split())
    # The search needs a term, and ignores punctuation. Every file has its extension in its path.
    term = f'"{phrase}"' if any(map(str.isalnum, phrase)) else f'"{sign.extension}" in:path'
    return f"{term} extension:{sign.extension}"


def study(
    repos: rm.Repos, table: Path, search: bool = False, options: rm.PathOptions = rm.PathOptions()
) -> rm.Tables:
    """Technologies at each repository's tip, and how often they occur together.

    table: a CSV, Excel or Markdown table with the columns technology, keyword and extension. An
        extension that no file has, such as a mistyped one, is listed in `unmatched`.
    search: also mine the repositories that GitHub's code search finds for each row.
    """
    signs = read_signs(table)
    if search:
        repos = rm.repos(repos, [rm.github_code(query(sign)) for sign in signs])
    files = options.files(repos, *rm.extensions(*(sign.extension for sign in signs)))
    found = files.each(partial(uses, signs))
    used = found.only(Use).aggregate("repo", "technology", files=rm.Count())
    seen = found.only(Seen).aggregate("repo", "extension", files=rm.Count())
    names = [sign.technology for sign in signs]
    extensions = [sign.extension for sign in signs]
    return {
        "technologies": used,
        "together": rm.sql(TOGETHER, used=used),
        "unmatched": rm.sql(UNMATCHED, names, extensions, seen=seen),
    }
