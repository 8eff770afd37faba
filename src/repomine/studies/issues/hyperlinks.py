"""The hyperlinks in a commit's message, as bots and squashed pull requests bring them."""

import re
from collections.abc import Callable

_TARGET = r"(?P<target>https?://[^\s<>()\"']{1,500})"
_INLINE = (
    re.compile(rf"\[(?P<label>[^\[\]]{{0,200}})\]\(<?{_TARGET}[^()\n]{{0,200}}\)"),  # Markdown
    re.compile(rf"(?is)<a\s[^<>]{{0,200}}?href=[\"']?{_TARGET}[^<>]{{0,200}}>(?P<label>.{{0,200}}?)</a>"),
    re.compile(rf"`(?P<label>[^`<>]{{0,200}})<{_TARGET}>`__?"),  # reStructuredText
)
_DEFINITION = re.compile(rf"(?m)^ {{0,3}}\[(?P<name>[^\[\]\n]{{1,200}})\]:[ \t]*<?{_TARGET}>?")
_USE = re.compile(r"\[(?P<label>[^\[\]]{1,200})\](?:\[(?P<name>[^\[\]]{0,200})\])?")


def replace_hyperlinks(message: str, replacement: Callable[[str, str], str]) -> str:
    """Put `replacement(label, target)` in the place of each hyperlink to an address on the web."""
    if "://" not in message:
        return message
    for pattern in _INLINE:
        message = pattern.sub(lambda link: replacement(link["label"], link["target"]), message)

    # Markdown's `[label]` and `[label][name]` have their targets in lines such as `[name]: target`.
    targets = {found["name"].lower(): found["target"] for found in _DEFINITION.finditer(message)}

    def resolved(link: re.Match[str]) -> str:
        target = targets.get((link["name"] or link["label"]).lower())
        return replacement(link["label"], target) if target else link[0]

    return _USE.sub(resolved, _DEFINITION.sub(r"\g<target>", message))
