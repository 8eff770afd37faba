"""A study's flags on the command line."""

import argparse
import enum
import typing
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal

from repomine.errors import UsageError
from repomine.studies import REQUIRED, Flag

_METAVARS = {int: "N", float: "X", Path: "FILE", date: "DATE", datetime: "DATE"}


def add(parser: argparse.ArgumentParser, owner: str, flags: Iterable[Flag]) -> None:
    group = parser.add_argument_group(f"options of {owner}")
    for flag in flags:
        shown = "" if flag.default in (REQUIRED, None, False, (), []) else f" (default: {flag.default})"
        try:
            group.add_argument(
                flag.spelling,
                dest=_destination(flag),
                default=argparse.SUPPRESS,
                required=flag.default is REQUIRED,
                help=(flag.help + shown).replace("%", "%%"),
                **_reading(flag),
            )
        except argparse.ArgumentError:
            raise UsageError(
                f"the study's parameter {flag.name} is taken by {flag.spelling}: rename it"
            ) from None


def given(parsed: argparse.Namespace, flags: Iterable[Flag]) -> dict[str, Any]:
    """The values of the flags that were typed."""
    typed = vars(parsed)
    return {flag.name: flag.read(typed[_destination(flag)]) for flag in flags if _destination(flag) in typed}


def is_switch(flag: Flag) -> bool:
    """Whether it turns on something that is the study's own."""
    return flag.default is False and flag.group is None


def _destination(flag: Flag) -> str:
    """Apart from the command's own options, whatever the flag is called."""
    return f"study.{flag.name}"


def _reading(flag: Flag) -> dict[str, Any]:
    kind = flag.kind
    if kind is bool and not flag.collection:
        return {"action": "store_true" if flag.default is False else argparse.BooleanOptionalAction}
    if typing.get_origin(kind) is Literal:
        metavar = "{" + ",".join(map(str, typing.get_args(kind))) + "}"
    elif isinstance(kind, type) and issubclass(kind, enum.Enum):
        metavar = "|".join(str(member.value) for member in kind)
    else:
        metavar = _METAVARS.get(kind, flag.name.upper())
    return {"action": "append" if flag.collection else "store", "metavar": metavar}
