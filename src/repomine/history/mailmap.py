"""Reads a mailmap, which corrects the names and addresses that commits record.

Each line has a proper name, a proper address or both, and then what to replace: an address, perhaps with a
name. A line with one address corrects only the name.

    Proper Name <recorded@x.org>
    Proper Name <proper@x.org> Recorded Name <recorded@x.org>
"""

import re

_ENTRY = re.compile(rb"(?m)^(?!#)([^<\n]*)<([^>\n]+)>(?:([^<\n]*)<([^>\n]*)>)?")

NameAndEmail = tuple[bytes, bytes]


class Mailmap:
    """Follows gitmailmap(5). Names and addresses match in any letter case, and a later line wins."""

    def __init__(self, content: bytes) -> None:
        self._by_email: dict[bytes, NameAndEmail] = {}
        self._by_both: dict[NameAndEmail, NameAndEmail] = {}
        for entry in _ENTRY.finditer(content.partition(b"\0")[0]):
            name, email, old_name, old_email = entry.groups()
            name = name.strip()
            old_name = (old_name or b"").strip()
            if old_email is None:
                old_email = email
                email = b""
            if old_name:
                self._by_both[old_name.lower(), old_email.lower()] = name, email
            else:
                earlier_name, earlier_email = self._by_email.get(old_email.lower(), (b"", b""))
                self._by_email[old_email.lower()] = name or earlier_name, email or earlier_email

    def apply(self, name: bytes, email: bytes) -> NameAndEmail:
        found = self._by_both.get((name.lower(), email.lower())) or self._by_email.get(email.lower())
        if found is None:
            return name, email
        proper_name, proper_email = found
        return proper_name or name, proper_email or email
