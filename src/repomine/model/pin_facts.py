"""What a task can learn from its repository that no commit's id settles, and that a later pin may change."""

from typing import Literal, NamedTuple

FactKind = Literal[
    "pin", "shallow", "mailmap", "person", "ignored", "attributes", "revision", "future", "repo"
]


class PinFact(NamedTuple):
    """A question about the pin. `Access.answer` gives today's answer.

    | Kind | Name | Question |
    |---|---|---|
    | `pin` | | Where do all the refs stand? |
    | `shallow` | | Where is the history cut? |
    | `mailmap` | | What does `.mailmap` say? |
    | `person` | a name, a newline and an address | Whom does `.mailmap` make of these? |
    | `ignored` | | Which commits does `.git-blame-ignore-revs` list? |
    | `attributes` | | What do the `.gitattributes` files state of languages and roles? |
    | `revision` | a tag or a branch | Which commit is that? |
    | `future` | seconds since 1970 | Did that moment lie ahead when the refs were pinned? |
    | `repo` | | What is the repository's name? |
    """

    kind: FactKind
    name: bytes = b""


PIN = PinFact("pin")
SHALLOW = PinFact("shallow")
MAILMAP = PinFact("mailmap")
IGNORED = PinFact("ignored")
ATTRIBUTES = PinFact("attributes")
REPO = PinFact("repo")
