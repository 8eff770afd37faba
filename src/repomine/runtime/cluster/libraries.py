"""The installed packages that a workflow uses. They do not travel, so each worker must have the same.

Loading the workflow proves too little: a task can import as it runs, and versions can differ in results.
"""

import importlib
import sys
from contextlib import suppress
from importlib import metadata

from repomine.reuse.code.description import Description
from repomine.reuse.code.own import imports
from repomine.workflow.plan import Plan

_TOOLS = ("lizard", "tree_sitter")
"""What repomine's own steps and studies measure with. A workflow that needs one has loaded it."""


def used(plan: Plan) -> dict[str, str]:
    """Versions, by the packages' names."""
    description = Description.of_plan(plan)
    for file, source in description.sources.values():
        with suppress(SyntaxError, ValueError):
            description.used.update(imports(compile(source, file, "exec", dont_inherit=True), None))
    description.used.update(name for name in list(sys.modules) if name.startswith(_TOOLS))
    functions_version = sys.modules.get("repomine.code.functions.version")
    if functions_version:
        description.used.update(functions_version.READERS)
    modules = description.libraries
    packages = metadata.packages_distributions() if modules else {}
    return {name: metadata.version(name) for module in sorted(modules) for name in packages.get(module, ())}


def lacking(wanted: dict[str, str]) -> str | None:
    """What this machine lacks, with the remedy."""
    importlib.invalidate_caches()
    wrong = {}
    for name, version in wanted.items():
        try:
            present = metadata.version(name)
        except metadata.PackageNotFoundError:
            wrong[name] = f"lacks {name}"
            continue
        if present != version:
            wrong[name] = f"has {name} {present}, not {version}"
    if not wrong:
        return None
    remedy = " ".join(f"{name}=={wanted[name]}" for name in wrong)
    return f"it {' and '.join(wrong.values())}. Run there: pip install {remedy}"
