"""The statements of a Gemfile or a gemspec, without knowing Ruby's grammar.

The text is cut into tokens. A statement ends at a semicolon, at the edge of a block, or at a line break
unless it plainly goes on. Each statement is given with the statements that opened the blocks around it. So

    group :test do gem "rspec" end

has the statement `group :test` in no block, and `gem "rspec"` in the block of `group :test`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from repomine.code.packages.entries import Malformed

MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""(?P<skip>\#[^\n]*+|^=begin\b.*?(?:^=end\b|\Z)|^__END__$.*|\\\n|[^\S\n]++)"""
    r"""|<<[-~]?(?P<quote>["'`]?)(?P<heredoc>[A-Z_]\w*+)(?P=quote)"""
    r"""|"(?:\\.|\#\{[^{}\n]*+\}|[^"])*+"|'(?:\\.|[^'])*+'|`[^`]*+`"""  # Strings and commands.
    r"""|%[qQwWirx]?(?:\((?:[^()]|\([^()]*+\))*+\)?|\{(?:[^{}]|\{[^{}]*+\})*+\}?|\[[^\]]*+\]?|<[^>]*+>?)"""
    r"""|(?:(?<=[~(=,])|(?<=[~(=,] ))/(?:\\.|[^/\n])++/"""  # A regular expression.
    r"""|\$.|=>|[=!<>|&+]=|::"""
    r"""|[.:]?\w++[?!]?(?::(?!:))?"""  # A name, a `.method`, a `:symbol` or a `key:`.
    r"""|.""",
    re.DOTALL | re.MULTILINE,
)
_OPENS_A_BLOCK = ("if", "unless", "case", "while", "until", "for", "begin", "def", "class", "module")
_LOOPS = ("while", "until", "for")
_GOES_ON_AFTER = (",", "=>", "=", "+", "&", "(", "[")
_BEFORE_A_HASH = (",", "=>", "=", "(", "[", "?", ":")
_STRING = re.compile(r"""(?:["']|%[qQ]?[({\[<])(?P<text>.*)["')}\]>]""", re.DOTALL)
_WORD_LIST = re.compile(r"%[wWi].(?P<words>.*).", re.DOTALL)


class RubyStatement(NamedTuple):
    blocks: tuple[list[str], ...]
    """The tokens of the statements whose blocks it stands in, the outermost first."""
    tokens: list[str]


def statements(text: str) -> Iterator[RubyStatement]:
    blocks: tuple[list[str], ...] = ()
    tokens: list[str] = []
    open_brackets = 0
    for token in _tokens("\n".join(text.splitlines())):
        previous = tokens[-1] if tokens else ""
        expects_value = previous in _BEFORE_A_HASH or previous.endswith(":")
        if token in ("(", "[") or (token == "{" and (open_brackets or expects_value)):
            open_brackets += 1
            tokens.append(token)
        elif token in (")", "]", "}") and open_brackets:
            open_brackets -= 1
            tokens.append(token)
        elif token == "\n" and (open_brackets or previous in _GOES_ON_AFTER or previous.endswith(":")):
            continue
        elif open_brackets:
            tokens.append(token)
        elif token in ("\n", ";", "then", "else", "end", "}", "do", "{"):
            if tokens:
                yield RubyStatement(blocks, tokens)
            if token in ("end", "}"):
                blocks = blocks[:-1]
            elif token == "{" or (token == "do" and not any(word in _LOOPS for word in tokens[:1])):
                blocks = (*blocks, tokens)
            tokens = []
        else:
            if token in _OPENS_A_BLOCK and previous in ("", "=", "|"):  # Elsewhere, `if` is a modifier.
                blocks = (*blocks, [token])
            tokens.append(token)
        if len(blocks) > MAX_DEPTH:
            raise Malformed(f"its blocks nest deeper than the limit of {MAX_DEPTH}")
    if open_brackets:
        raise Malformed("a bracket is not closed")
    if tokens:
        yield RubyStatement(blocks, tokens)


def texts(token: str) -> list[str]:
    """What a string, a symbol or a list such as `%w[a b]` holds. Other tokens hold nothing."""
    string = _STRING.fullmatch(token)
    if string:
        return [string["text"]]
    listed = _WORD_LIST.fullmatch(token)
    if listed:
        return listed["words"].split()
    if re.fullmatch(r":\w+", token):
        return [token.removeprefix(":")]
    return []


def _tokens(text: str) -> Iterator[str]:
    """Without comments, white space and the bodies of heredocs."""
    heredocs: list[str] = []
    position = 0
    while match := _TOKEN.match(text, position):
        position = match.end()
        if match["skip"]:
            continue
        if match[0] in ("'", '"', "`"):
            line = text.count("\n", 0, match.start()) + 1
            raise Malformed(f"line {line}: a string is not closed")
        yield match[0]
        if match["heredoc"]:
            heredocs.append(match["heredoc"])
        elif match[0] == "\n":
            for name in heredocs:
                last_line = re.compile(rf"^[ \t]*+{name}[ \t]*+$", re.MULTILINE).search(text, position)
                if not last_line:
                    raise Malformed(f"the heredoc {name[:100]} is not closed")
                position = last_line.end()
            heredocs.clear()
