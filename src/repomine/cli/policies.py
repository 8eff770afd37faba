"""`repomine policies`: what each policy does, its options, and the interfaces on which it decides."""

import argparse
import inspect
import textwrap

from repomine.errors import UsageError
from repomine.scheduling import catalog
from repomine.scheduling.policies.combined import INTERFACES, AddOn
from repomine.scheduling.policy import Policy


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument(
        "policy", nargs="?", help="describe this one in full, or check a combination such as sparrow+backups"
    )
    chosen = parser.parse_args(argv).policy
    try:
        specs = catalog.split(chosen, "+") if chosen else list(catalog.POLICIES)
        if chosen and len(specs) != 1:
            catalog.policy(chosen)  # Refuses parts that cannot be combined.
        policies = {spec: catalog.part(spec) for spec in specs}
    except catalog.PolicyError as error:
        raise UsageError(str(error)) from None
    for spec, policy in policies.items():
        print(_describe(spec, policy, full=bool(chosen)), end="\n\n")
    print("Interfaces; two policies that decide on the same one cannot be combined:")
    interfaces = {number for policy in policies.values() for number in policy.interfaces}
    for number in sorted(interfaces):
        print(f"  {number}  {INTERFACES.get(number)}")
    return 0


def _describe(spec: str, policy: Policy, full: bool) -> str:
    paragraphs = inspect.cleandoc(type(policy).__doc__ or "").split("\n\n")
    if not full:
        paragraphs = paragraphs[:1]
    options = [_option(parameter) for parameter in inspect.signature(type(policy)).parameters.values()]
    if options:
        paragraphs.append(f"Options: {', '.join(options)}")
    if policy.simulator_only:
        paragraphs.append(f"Not for real runs: {policy.simulator_only}.")
    interfaces = ", ".join(map(str, policy.interfaces))
    lines = [f"{_title(spec, policy):<22} interfaces {interfaces}"]
    lines += [textwrap.indent(textwrap.fill(text, width=96), "    ") for text in paragraphs if text]
    return "\n".join(lines)


def _title(spec: str, policy: Policy) -> str:
    if isinstance(policy, AddOn):
        return f"+{spec}"
    if spec == catalog.DEFAULT:
        return f"{spec} (default)"
    return spec


def _option(parameter: inspect.Parameter) -> str:
    """With its default as a user would type it. A class or a function goes by its name."""
    default = getattr(parameter.default, "__name__", parameter.default)
    return f"{parameter.name}={str(default).lower()}"
