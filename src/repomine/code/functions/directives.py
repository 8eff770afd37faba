"""Mends the commonest way in which C's preprocessor leads lizard astray.

    #ifdef WIDE
      if (a > 1) {
    #else
      if (a) {
    #endif

A compiler sees one brace here, and lizard two. So where a later branch opens or closes as many blocks as the
first one does, its lines are emptied. If that does not make the braces pair up, the file is refused.
"""

import re

_DIRECTIVE = re.compile(r"\n[ \t]*+#[ \t]*+(if|el|endif)(?:[^\n\\]++|\\.)*+", re.DOTALL)
_LATER_BRANCH = re.compile(r"#[ \t]*+el")
_NO_CODE = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*+|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""", re.DOTALL
)


class _Branch:
    def __init__(self, start: int, first_opens: int | None) -> None:
        self.start = start
        self.first_opens = first_opens
        """How many blocks the first branch of its `#if` leaves open. None if it is that branch."""
        self.opens = 0


def with_braces_once(source: str) -> str:
    if not _LATER_BRANCH.search(source):
        return source
    emptied: list[tuple[int, int]] = []
    branches: list[_Branch] = []
    read = 0
    for directive in _DIRECTIVE.finditer(source):
        if branches:
            branches[-1].opens += _opened_by(source[read : directive.start()])
        read = directive.end()
        if directive[1] == "if":
            branches.append(_Branch(read, first_opens=None))
        elif branches:
            ended = branches.pop()
            if ended.opens and ended.opens == ended.first_opens:
                _add_span(emptied, ended.start, directive.start())
            elif branches:
                branches[-1].opens += ended.opens
            if directive[1] == "el":
                branches.append(
                    _Branch(read, ended.opens if ended.first_opens is None else ended.first_opens)
                )
    return _without(source, emptied)


def _opened_by(text: str) -> int:
    if text.count("{") == text.count("}"):
        return 0
    code = _NO_CODE.sub("", text)
    return code.count("{") - code.count("}")


def _add_span(spans: list[tuple[int, int]], start: int, end: int) -> None:
    """It takes the place of the spans inside it."""
    while spans and spans[-1] >= (start, 0):
        spans.pop()
    spans.append((start, end))


def _without(source: str, spans: list[tuple[int, int]]) -> str:
    parts = []
    kept_from = 0
    for start, end in spans:
        parts += [source[kept_from:start], "\n" * source.count("\n", start, end)]
        kept_from = end
    return "".join([*parts, source[kept_from:]])
