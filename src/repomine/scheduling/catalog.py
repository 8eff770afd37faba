"""Makes a policy from its specification.

That is `name`, `file.py:Class` or `module:Class`, then perhaps `(option=value, ...)`, then perhaps `+add-on`.
"""

import ast
import difflib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path
from typing import Any

from repomine.scheduling.policies.combined import combine
from repomine.scheduling.policy import Policy, PolicyError

__all__ = ["DEFAULT", "POLICIES", "PolicyError", "label", "part", "policy", "split"]

DEFAULT = "lookahead"
POLICIES = {
    name: f"repomine.scheduling.policies.{place}"
    for name, place in {
        "lookahead": "lookahead:Lookahead",
        "pull": "pull:Pull",
        "round-robin": "round_robin:RoundRobin",
        "delay": "delay:Delay",
        "opinionated": "opinionated:Opinionated",
        "registry": "registry:Registry",
        "bidding": "bidding:Bidding",
        "random": "random:RandomChoice",
        "sparrow": "sparrow:Sparrow",
        "gang": "gang:Gang",
        "backups": "backups:Backups",
        "clones": "clones:Clones",
    }.items()
}
_WORDS = {"true": True, "false": False, "none": None}


def policy(spec: str | Policy, *, real: bool = False) -> Policy:
    """Make the policy that `spec` names. With `real`, refuse one that only the simulator can serve."""
    made = (
        spec
        if isinstance(spec, Policy)
        else combine([(text, part(text)) for text in split(spec, "+") or [""]])
    )
    if real and made.simulator_only:
        raise PolicyError(f"the policy {label(spec)} cannot serve a real run: {made.simulator_only}")
    return made


def label(spec: str | Policy) -> str:
    return spec if isinstance(spec, str) else type(spec).__name__


def split(text: str, separator: str = ",") -> list[str]:
    """Split at the separators that stand outside brackets and quotes."""
    parts, depth, start = [], 0, 0
    for found in re.finditer(r"""'[^']*'|"[^"]*"|.""", text):
        depth += (found[0] in ("(", "[", "{")) - (found[0] in (")", "]", "}"))
        if found[0] == separator and not depth:
            parts.append(text[start : found.start()])
            start = found.end()
    return [part.strip() for part in [*parts, text[start:]] if part.strip()]


def part(spec: str) -> Policy:
    """One policy or add-on, without a `+`."""
    found = re.fullmatch(r"(.*?\w)\s*(?:\(((?:\s*\w+\s*=.*)?)\))?", spec.strip())
    if not found:
        raise PolicyError(f"cannot read the policy {spec!r}; write it as name or name(option=value, ...)")
    name = found[1]
    kind = _resolve(name if ":" in name else _place(name))
    if not (isinstance(kind, type) and issubclass(kind, Policy)):
        raise PolicyError(f"{name} is not a subclass of repomine.scheduling.policy.Policy")
    options = {}
    for option in split(found[2] or ""):
        key, equals, value = option.partition("=")
        if not equals:
            raise PolicyError(f"the option {option!r} of {name} needs a value, as in {option}=1")
        options[key.strip()] = _value(value.strip())
    signature = inspect.signature(kind)
    try:
        arguments = signature.bind(**options).arguments
    except TypeError as error:
        raise PolicyError(
            f"{name}: {error}; its options: {', '.join(signature.parameters) or 'none'}"
        ) from None
    for key, value in arguments.items():
        default = signature.parameters[key].default
        if isinstance(default, int | float) and not isinstance(value, int | float | None):
            wanted = "true or false" if isinstance(default, bool) else "a number"
            raise PolicyError(f"{name}: {key} must be {wanted}, not {value!r}")
    try:
        return kind(**options)
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{name}: {error}") from error


def _place(name: str) -> str:
    key = name.lower().replace("_", "-")
    if key not in POLICIES:
        hint = "".join(f" (did you mean {near}?)" for near in difflib.get_close_matches(key, POLICIES, 1))
        raise PolicyError(
            f"there is no policy {name!r}{hint}; choose from {', '.join(POLICIES)}, or give file.py:Class"
        )
    return POLICIES[key]


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return _resolve(text) if ":" in text else text


def _resolve(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    if not place.endswith(".py"):
        try:
            return pkgutil.resolve_name(reference)
        except (ImportError, AttributeError, ValueError) as error:
            raise PolicyError(f"cannot import {reference}: {error}") from error
    path = Path(place).expanduser()
    if not path.is_file():
        raise PolicyError(f"there is no file {place}")
    # What is defined this way belongs to no importable module, so it travels to workers by value.
    names = runpy.run_path(str(path))
    if name not in names:
        raise PolicyError(f"{place} does not define {name}")
    return names[name]
