"""The statements of a Gradle script, in Groovy or in Kotlin, without knowing either grammar.

The text is cut into tokens, and brackets nest these into a tree. A statement ends at a semicolon, or at a
line break unless it plainly goes on. Each statement is given without the blocks in braces that it opens, and
with the names of the blocks that it stands in. So

    dependencies { api("a:b:1") }

has the statement `dependencies` in no block, and `api ("a:b:1")` in the block `dependencies`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from repomine.code.packages.entries import Malformed, decoded

MAX_DEPTH = 100
SETTINGS_SCRIPTS = ("settings.gradle.kts", "settings.gradle")

NO_CONFIGURATION = re.compile(
    r"def|val|var|final|String|ext|if|else|for|when|switch|case|try|catch|return|print(ln)?|apply|assert|throw"
    r"|dependsOn|exclude|include|constraints|components|modules|attributesSchema|artifactTypes"
    r"|registerTransform|.*\..*"
)
"""The first words of statements in `dependencies` that declare nothing. Any other names a configuration."""

_TOKEN = re.compile(
    r"""(?P<skip>//[^\n]*+|/\*(?:(?!\*/).)*+(?:\*/)?|\\\n|[^\S\n]++)"""  # Comments and white space.
    r"""|(?P<long>'''|\"\"\")(?:(?!(?P=long)).)*+(?P=long)?"""  # Strings in triple quotes.
    r"""|"(?:\\.|\$\{[^{}\n]*+\}|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?"""  # Other strings.
    r"""|(?:(?<=[~(=,])|(?<=[~(=,] ))/(?:\\.|[^/\n])++/"""  # Groovy's regular expressions.
    r"""|[\w.]++|.""",  # A dotted name, or any one character.
    re.DOTALL,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_GOES_ON_AFTER = (",", ":", "+", "=")


class Bracketed(NamedTuple):
    """What stands in brackets. `bracket` is the opening one."""

    bracket: str
    items: "list[str | Bracketed]"


Items = list[str | Bracketed]


class GradleStatement(NamedTuple):
    blocks: tuple[str, ...]
    """The names of the blocks that it stands in, the outermost first."""
    items: Items


def statements(data: bytes) -> list[GradleStatement]:
    text = "\n".join(decoded(data).splitlines())
    return list(_statements(_tree(text), blocks=()))


def string_value(item: str | Bracketed) -> str | None:
    """None for what is no string literal."""
    if isinstance(item, str) and item.startswith(("'", '"')):
        quote = item[0]
        return item.strip(quote)
    return None


def spelled(items: Items) -> str:
    """As text again, for a message."""
    words = []
    for item in items:
        if isinstance(item, str):
            words.append(item)
        else:
            words.append(item.bracket + spelled(item.items) + _CLOSING[item.bracket])
    return " ".join(words).replace(" (", "(")


def _tree(text: str) -> Items:
    current = Bracketed("", [])
    enclosing: list[Bracketed] = []
    for match in _TOKEN.finditer(text):
        token = match[0]
        if match["skip"]:
            continue
        if token in _CLOSING:
            if len(enclosing) >= MAX_DEPTH:
                raise Malformed(f"its brackets nest deeper than the limit of {MAX_DEPTH}")
            inner = Bracketed(token, [])
            current.items.append(inner)
            enclosing.append(current)
            current = inner
        elif token in (")", "]", "}"):
            if _CLOSING.get(current.bracket) != token:
                line = text.count("\n", 0, match.start()) + 1
                raise Malformed(f"line {line}: {token} closes nothing")
            current = enclosing.pop()
        elif token == "\n" and current.bracket in ("(", "["):
            continue  # No statement ends in there.
        else:
            current.items.append(token)
    if enclosing:
        raise Malformed(f"a {current.bracket} is not closed")
    return current.items


def _statements(items: Items, blocks: tuple[str, ...]) -> Iterator[GradleStatement]:
    for statement, bodies in _split(items):
        yield GradleStatement(blocks, statement)
        if not bodies:
            continue
        # The block after a declaration only refines it, with `exclude` and the like.
        is_declaration = (
            "dependencies" in blocks
            and len(statement) > 1
            and not NO_CONFIGURATION.fullmatch(_first_word(statement))
        )
        if not is_declaration:
            inner = (*blocks, *_block_names(statement))
            for body in bodies:
                yield from _statements(body, inner)


def _split(items: Items) -> Iterator[tuple[Items, list[Items]]]:
    """Each statement of one block, and the contents of the blocks that it opens."""
    statement: Items = []
    bodies: list[Items] = []
    for place, item in enumerate(items):
        if isinstance(item, Bracketed) and item.bracket == "{":
            bodies.append(item.items)
        elif item not in ("\n", ";"):
            statement.append(item)
        elif item == ";" or not _goes_on(statement, following=items[place + 1 : place + 2]):
            yield statement, bodies
            statement = []
            bodies = []
    yield statement, bodies


def _goes_on(statement: Items, following: Items) -> bool:
    """Whether a statement continues past a line break: after an operator, or before `?` or a block."""
    if following == ["?"] or (statement and statement[-1] in _GOES_ON_AFTER):
        return True
    return any(isinstance(item, Bracketed) and item.bracket == "{" for item in following)


def _first_word(statement: Items) -> str:
    if statement and isinstance(statement[0], str):
        return statement[0]
    return ""


def _block_names(statement: Items) -> list[str]:
    """`val jvmTest by getting` opens `jvmTest`, and `jvmTest.dependencies` opens two blocks at once."""
    name = _first_word(statement)
    if name in ("val", "object") and len(statement) > 1:
        name = str(statement[1])
    if name.endswith(".dependencies"):
        return name.split(".")
    return [name]
