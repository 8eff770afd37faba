"""Finds the built-in policies, and makes a policy from its specification.

A specification is `name`, `file.py:Class` or `module:Class`, then perhaps `(option=value, ...)`, then
perhaps `+add-on`.

A built-in policy is a file or a folder in `policies/`, and is named after it: `round_robin.py` holds
`round-robin`. The names come from the folder's listing, so only the policy that is asked for is imported.
"""

import ast
import difflib
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path
from typing import Any

from repomine.scheduling import policies
from repomine.scheduling.policies import combined
from repomine.scheduling.policy import Policy, PolicyError

__all__ = ["DEFAULT", "POLICIES", "PolicyError", "label", "part", "policy", "split"]

DEFAULT = "lookahead"

_WORDS = {"true": True, "false": False, "none": None}
_QUOTATION_OR_CHARACTER = r"""'[^']*'|"[^"]*"|."""
_NAME_AND_OPTIONS = r"(?P<name>.*?\w)\s*(?:\((?P<options>(?:\s*\w+\s*=.*)?)\))?"


def _built_in_modules() -> dict[str, str]:
    found = {}
    for entry in pkgutil.iter_modules(policies.__path__):
        module = f"{policies.__name__}.{entry.name}"
        if entry.name.isidentifier() and module != combined.__name__:
            found[entry.name.replace("_", "-")] = module
    return {DEFAULT: found.pop(DEFAULT), **found}


POLICIES = _built_in_modules()
"""The module of each built-in policy and add-on, by its name. The default comes first."""


def policy(spec: str | Policy, *, real: bool = False) -> Policy:
    """Make the policy that `spec` names. With `real`, refuse one that only the simulator can serve."""
    if isinstance(spec, Policy):
        made = spec
    else:
        texts = split(spec, "+") or [""]  # `part` refuses the empty text, and says why.
        made = combined.combine([(text, part(text)) for text in texts])
    if real and made.simulator_only:
        raise PolicyError(f"the policy {label(spec)} cannot serve a real run: {made.simulator_only}")
    return made


def label(spec: str | Policy) -> str:
    return spec if isinstance(spec, str) else type(spec).__name__


def split(text: str, separator: str = ",") -> list[str]:
    """Split at the separators that stand outside brackets and quotes."""
    pieces = []
    depth = 0
    start = 0
    for found in re.finditer(_QUOTATION_OR_CHARACTER, text):
        token = found.group()
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        elif token == separator and depth == 0:
            pieces.append(text[start : found.start()])
            start = found.end()
    pieces.append(text[start:])
    return [piece.strip() for piece in pieces if piece.strip()]


def part(spec: str) -> Policy:
    """One policy or add-on, without a `+`."""
    found = re.fullmatch(_NAME_AND_OPTIONS, spec.strip())
    if not found:
        raise PolicyError(f"cannot read the policy {spec!r}; write it as name or name(option=value, ...)")
    name = found["name"]
    policy_class = _resolve(name) if ":" in name else _built_in(name)
    if not _is_policy_class(policy_class):
        raise PolicyError(f"{name} is not a subclass of repomine.scheduling.policy.Policy")
    options = _read_options(name, found["options"] or "")
    _check_options(name, inspect.signature(policy_class), options)
    try:
        made: Policy = policy_class(**options)
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{name}: {error}") from error
    return made


def _is_policy_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Policy)


def _built_in(name: str) -> Any:
    """The one subclass of `Policy` that the policy's file or folder defines."""
    key = name.lower().replace("_", "-")
    if key not in POLICIES:
        nearest = difflib.get_close_matches(key, POLICIES, n=1)
        hint = f" (did you mean {nearest[0]}?)" if nearest else ""
        raise PolicyError(
            f"there is no policy {name!r}{hint}; choose from {', '.join(POLICIES)}, or give file.py:Class"
        )
    module = importlib.import_module(POLICIES[key])
    classes = [
        value
        for value in vars(module).values()
        if _is_policy_class(value) and f"{value.__module__}.".startswith(f"{module.__name__}.")
    ]
    if len(classes) != 1:
        raise PolicyError(f"{module.__file__} must define one subclass of Policy, but defines {len(classes)}")
    return classes[0]


def _read_options(name: str, text: str) -> dict[str, Any]:
    options = {}
    for option in split(text):
        key, equals, value = option.partition("=")
        if not equals:
            raise PolicyError(f"the option {option!r} of {name} needs a value, as in {option}=1")
        options[key.strip()] = _read_value(value.strip())
    return options


def _read_value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return _resolve(text) if ":" in text else text


def _check_options(name: str, signature: inspect.Signature, options: dict[str, Any]) -> None:
    try:
        arguments = signature.bind(**options).arguments
    except TypeError as error:
        known = ", ".join(signature.parameters) or "none"
        raise PolicyError(f"{name}: {error}; its options: {known}") from None
    for key, value in arguments.items():
        default = signature.parameters[key].default
        if isinstance(default, int | float) and not isinstance(value, int | float | None):
            wanted = "true or false" if isinstance(default, bool) else "a number"
            raise PolicyError(f"{name}: {key} must be {wanted}, not {value!r}")


def _resolve(reference: str) -> Any:
    """What `file.py:name` or `module:name` stands for."""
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
