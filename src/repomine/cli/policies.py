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
            catalog.policy(chosen)
        policies = {spec: catalog.part(spec) for spec in specs}
    except catalog.PolicyError as error:
        raise UsageError(str(error)) from None
    for spec, policy in policies.items():
        print(_describe(spec, policy, bool(chosen)), end="\n\n")
    print("Interfaces; two policies that decide on the same one cannot be combined:")
    for number in sorted({number for policy in policies.values() for number in policy.interfaces}):
        print(f"  {number}  {INTERFACES.get(number)}")
    return 0


def _describe(spec: str, policy: Policy, full: bool) -> str:
    name = (
        f"+{spec}" if isinstance(policy, AddOn) else f"{spec} (default)" if spec == catalog.DEFAULT else spec
    )
    paragraphs = inspect.cleandoc(type(policy).__doc__ or "").split("\n\n")[: None if full else 1]
    options = [
        f"{key}={str(getattr(option.default, '__name__', option.default)).lower()}"
        for key, option in inspect.signature(type(policy)).parameters.items()
    ]
    if options:
        paragraphs.append(f"Options: {', '.join(options)}")
    if policy.simulator_only:
        paragraphs.append(f"Not for real runs: {policy.simulator_only}.")
    lines = [f"{name:<22} interfaces {', '.join(map(str, policy.interfaces))}"]
    lines += [textwrap.indent(textwrap.fill(text, 96), "    ") for text in paragraphs if text]
    return "\n".join(lines)
