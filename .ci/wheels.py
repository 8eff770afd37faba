"""Checks that repomine installs without a compiler on each platform, for each Python in its classifiers.

uv resolves the dependencies twice for each of them, and installs nothing: once from wheels alone, and once
as pip would, taking the newest releases. The two must agree. It is not enough that some old release has a
wheel, since pip would still choose the new one and try to compile it.
"""

import argparse
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
)


class Unresolved(Exception):
    """The message is uv's."""


def resolve(requirements: list[str], python: str, platform: str, *options: str) -> set[str]:
    """The chosen releases, each as `name==version`."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", sys.executable, "--python-version", python, "--python-platform", platform]
    done = subprocess.run([*command, *options], input="\n".join(requirements), capture_output=True, text=True)
    if done.returncode:
        raise Unresolved(done.stderr.strip())
    return set(done.stdout.split())


def fault(requirements: list[str], python: str, platform: str) -> str | None:
    try:
        from_wheels = resolve(requirements, python, platform, "--only-binary", ":all:")
        newest = resolve(requirements, python, platform)
    except Unresolved as error:
        return str(error)
    without_wheel = sorted(newest - from_wheels)
    if without_wheel:
        return f"pip would choose {', '.join(without_wheel)}, but only older releases have wheels"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("more", nargs="*", metavar="REQUIREMENT", help="try this one beside the core's")
    more = parser.parse_args().more

    project = tomllib.loads(PYPROJECT.read_text())["project"]
    requirements = [*project["dependencies"], *more]
    pythons = re.findall(r"Python :: (3\.\d+)", "\n".join(project["classifiers"]))
    if not pythons:
        sys.exit("the classifiers in pyproject.toml name no version of Python")

    with ThreadPoolExecutor(10) as pool:
        checks = {
            f"Python {python} on {platform}": pool.submit(fault, requirements, python, platform)
            for python in pythons
            for platform in PLATFORMS
        }
    faults = {target: check.result() for target, check in checks.items() if check.result()}
    for target, message in faults.items():
        print(f"{target}: {message}\n")
    print(f"Wheels alone suffice for {len(checks) - len(faults)} of {len(checks)} Pythons and platforms.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
