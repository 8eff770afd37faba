from contextlib import ExitStack

import pytest

from tests.sources.hosts import Host


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """A name such as `a/b` is looked for in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    """Starts a `Host` with these arguments, and points both services at it."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            host = stack.enter_context(Host(*arguments, **options))
            for name, value in host.environ.items():
                monkeypatch.setenv(name, value)
            return host

        yield start
