"""A package's README, and what an export tells its user."""

import re

from repomine.formatting import count, printable
from repomine.masking import MASK
from repomine.replication.package import ANSWERS, STUDY, Package
from repomine.results.manifest import Manifest
from repomine.runtime.run.other_options import flag

STILL_IDENTIFYING = (
    "People's names, addresses and logins are replaced by pseudonyms. These may still identify someone: "
    "free text, such as messages, code and paths; commit ids and times, which lead to the commits in their "
    "repositories; repositories' names and URLs; columns of bytes; and hashes that the study made itself."
)


def asked_again(record: Manifest) -> list[str]:
    """The options whose values the package lacks."""
    return [name for name, value in record.options.items() if value == MASK]


def cautions(package: Package, record: Manifest) -> list[str]:
    """What keeps the package from being whole, or others from getting the same tables."""
    told = [f"The input {_code(file.name)} is left out, since {file.reason}." for file in package.left_out]
    told += [f"The value of {_code(flag(name))} is left out." for name in asked_again(record)]
    local = sum(1 for entry in record.repositories if entry.location.startswith(("/", "file:")))
    if local:
        told.append(
            f"Folders, and not addresses, name {count(local, 'repository', 'repositories')}. "
            "Their paths are in the package, and only a machine that has them can mine them again."
        )
    if record.study is None:
        told.append("The run was not started by `repomine run`, so `repomine reproduce` cannot repeat it.")
    if record.trackers:
        told.append("Issues and pull requests cannot be pinned, and are read again as they are then.")
    if record.mixed:
        told.append("The run kept rows that earlier code or inputs had made, and the package has the latest.")
    if package.is_pseudonymised:
        told.append(STILL_IDENTIFYING)
    return told


def text(package: Package, record: Manifest) -> str:
    repositories = count(len(record.repositories), "repository", "repositories")
    study = f"The study {_code(record.study)}" if record.study else "A study"
    lines = [
        "# Replication package",
        "",
        f"{study} mined {repositories} on {record.finished:%Y-%m-%d}, with repomine {record.repomine}, "
        + ", ".join(f"{name} {version}" for name, version in record.versions.items())
        + ". `manifest.json` has its options and the commits that it pinned.",
        "",
        "## Tables",
        "",
    ]
    for table in record.tables.values():
        lines.append(f"- {_code(table.file)}, {count(table.rows, 'row')}: {_code(', '.join(table.columns))}")
    if record.options:
        lines += ["", "## Options", ""]
        lines += [f"- {_code(f'{flag(name)} {value}')}" for name, value in record.options.items()]
    lines += ["", "## Reproducing it", "", *_reproducing(package, record)]
    told = cautions(package, record)
    if told:
        lines += ["", "## Good to know", "", *(f"- {sentence}" for sentence in told)]
    return "\n".join([*lines, ""])


def _reproducing(package: Package, record: Manifest) -> list[str]:
    sentences = []
    if any(place.startswith(f"{STUDY}/") for place in package.files):
        sentences.append(f"`{STUDY}/` has the study's code and inputs. Read them before you run them.")
    if package.answers:
        sentences.append(f"`{ANSWERS}/` has {count(package.answers, 'kept answer')}, so none is asked again.")
    if package.programs:
        sentences.append(f"The study starts these programs: {_code(', '.join(package.programs))}.")
    if package.variables:
        sentences.append(f"It looks at these variables: {_code(', '.join(package.variables))}.")
    if record.study is None:
        return [*sentences, "Run the workflow from Python, and give `rm.run` this manifest as its `pins`."]
    values = "".join(f" {flag(name)} VALUE" for name in asked_again(record))
    return [
        *sentences,
        "These commands mine the same commits again, and say whether each table is the same:",
        "",
        "    pip install -r requirements.txt",
        printable(f"    repomine reproduce . --out ../again{values}"),
    ]


def _code(words: str) -> str:
    """As a span of code, which no text in it can end."""
    words = printable(words)
    longest = max(map(len, re.findall(r"`+", words)), default=0)
    fence = "`" * (longest + 1)
    return f"{fence} {words} {fence}" if longest else f"`{words}`"
