import subprocess

import pytest

from repomine.git import process


def setting(repo, name, environment):
    return process.run(["-C", str(repo), "config", "--get", name], environment).strip()


@pytest.mark.parametrize("environment", [process.user_environment, process.sealed_environment])
def test_git_never_composes_accents(tmp_path, environment):
    """On macOS, `git init` turns this on in each repository."""
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(["git", "-C", tmp_path, "config", "core.precomposeUnicode", "true"], check=True)
    assert setting(tmp_path, "core.precomposeUnicode", environment()) == b"false"


def test_the_users_settings_in_the_environment_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "user.name")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "Ann")
    assert setting(tmp_path, "user.name", process.user_environment()) == b"Ann"


def test_a_count_of_settings_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "one")
    with pytest.raises(process.GitError, match="GIT_CONFIG_COUNT"):
        process.version()
