import pytest

from repomine.errors import UsageError
from repomine.sources.address import parse
from repomine.sources.tokens import github_service, gitlab_service, login_for

URLS = {
    "hub": "https://github.com/a/b",
    "lab": "https://gitlab.com/a/b",
    "own": "https://git.example/a/b",
    "own in the clear": "http://git.example/a/b",
    "own port": "https://git.example:8443/a/b",
    "tenant": "https://corp.ghe.com/a/b",
    "lookalike": "https://github.com.git.example/github.com/b",
    "ssh": "git@github.com:a/b",
    "folder": "/github.com/a/b",
}
BOTH = {"GITHUB_TOKEN": "h", "GITLAB_TOKEN": "l"}


def login_at(url, environ):
    source, _ = parse(url)
    return login_for(source, environ)


@pytest.mark.parametrize(
    ("environ", "given"),
    [
        ({}, {}),
        (BOTH, {"hub": "h", "lab": "l"}),
        ({"GH_TOKEN": " g\n", "GITHUB_TOKEN": "h", "GH_ENTERPRISE_TOKEN": "e"}, {"hub": "g"}),
        (BOTH | {"GITHUB_API_URL": "https://api.github.com/"}, {"hub": "h", "lab": "l"}),
        (BOTH | {"GITHUB_API_URL": "https://git.example/api/v3"}, {"own": "h", "lab": "l"}),
        (BOTH | {"GITHUB_API_URL": "https://api.corp.ghe.com"}, {"tenant": "h", "lab": "l"}),
        (BOTH | {"GH_HOST": "corp.ghe.com"}, {"tenant": "h", "lab": "l"}),
        (BOTH | {"GH_HOST": "git.example", "GH_ENTERPRISE_TOKEN": "e"}, {"hub": "h", "own": "e", "lab": "l"}),
        (BOTH | {"GH_HOST": "git.example"}, {"hub": "h", "lab": "l"}),
        (BOTH | {"GITLAB_URL": "https://git.example:8443"}, {"hub": "h", "own port": "l"}),
        (BOTH | {"GITLAB_HOST": "git.example"}, {"hub": "h", "own": "l"}),
    ],
)
def test_a_token_goes_to_its_origin_alone(environ, given):
    logins = {label: login_at(url, environ) for label, url in URLS.items()}
    assert {label: login.secret for label, login in logins.items() if login} == given


def test_api_addresses():
    assert github_service({}).api == "https://api.github.com"
    assert github_service({"GH_HOST": "git.example"}).api == "https://git.example/api/v3"
    in_a_folder = gitlab_service({"GITLAB_URL": "https://x.example/lab/api/v4/"})
    assert in_a_folder.api == "https://x.example/lab/api/v4"


@pytest.mark.parametrize(
    ("name", "value"), [("GITLAB_URL", "https://ann:SECRET@git.example"), ("GITHUB_TOKEN", "SECRET\nX: y")]
)
def test_a_malformed_variable_is_named_but_not_shown(name, value):
    with pytest.raises(UsageError, match=name) as error:
        login_at("https://github.com/a/b", {name: value})
    assert "SECRET" not in str(error.value)
