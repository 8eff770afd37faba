import shutil

import pytest

from tests.report.browser import Browser


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("there is no Chromium on PATH")
    started = Browser(program, tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def browser(chromium):
    chromium.call("Page.navigate", url="about:blank")
    chromium.resize(1280, 900)
    chromium.call("Emulation.setEmulatedMedia", media="", features=[])
    return chromium
