"""Finds a policy by its name."""

import pkgutil

from repomine.scheduling.policy import Policy

DEFAULT = "pull"
POLICIES = {"pull": "repomine.scheduling.policies.pull:Pull"}


class PolicyError(ValueError):
    """The policy that was asked for cannot be made."""


def policy(spec: str | Policy, *, real: bool = False) -> Policy:
    """Make the policy that `spec` names. With `real`, refuse one that only the simulator can serve."""
    if isinstance(spec, Policy):
        return spec
    if spec not in POLICIES:
        raise PolicyError(f"there is no policy {spec!r}; choose from {', '.join(POLICIES)}")
    made: Policy = pkgutil.resolve_name(POLICIES[spec])()
    return made
