"""Go's `go.mod`.

Each line is a directive: a verb and its arguments. In a block such as `require ( ... )`, the verb stands once
for all the lines.
"""

import re

from repomine.code.packages.entries import Dependency, Entries, Malformed, decoded


def read(data: bytes) -> Entries:
    block_verb = None
    for number, line in enumerate(decoded(data).splitlines(), 1):
        code, _, comment = line.partition("//")
        words = [word.strip('"`') for word in re.findall(r"[()]|[^\s()]+", code)]
        if not words:
            continue

        if block_verb is None:
            verb, *arguments = words
            if arguments == ["(", ")"]:
                continue
            if arguments == ["("]:
                block_verb = verb
                continue
        elif words == [")"]:
            block_verb = None
            continue
        else:
            verb = block_verb
            arguments = words

        if verb == "require" and len(arguments) == 2 and all(arguments):
            module, version = arguments
            remark, _, _ = comment.partition(";")
            scope = "indirect" if remark.strip() == "indirect" else "runtime"
            yield Dependency(ecosystem="go", package=module, requirement=version, scope=scope)
        elif verb == "require" or not re.fullmatch("[a-z]+", verb):
            yield Malformed(f"line {number}: {line.strip()[:100]!r} is not a directive of go.mod")
    if block_verb is not None:
        raise Malformed(f"the {block_verb[:100]} block is not closed")
