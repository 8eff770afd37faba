"""The earlier releases, taken from this project's own history."""

import io
import subprocess
import tarfile
from pathlib import Path

RELEASES = {"0.1.0": "28a0210", "0.2.0": "fcecad7"}
"""Each one's commit, oldest first."""


def extract(release, folder):
    """Write a release's files into a folder. False if this checkout lacks them, as a shallow one does."""
    root = Path(__file__).parents[1]
    archive = subprocess.run(["git", "archive", RELEASES[release]], capture_output=True, cwd=root)
    if archive.returncode:
        return False
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return True
