import pytest

from repomine.errors import UsageError
from repomine.sources.address import parse
from repomine.sources.forges.trackers.locating import locate

ENTERPRISE = {"GH_HOST": "ghe.test", "GH_TOKEN": "t"}
OWN_GITLAB = {"GITLAB_URL": "lab.test", "GITLAB_TOKEN": "t"}
GITLAB_IN_A_FOLDER = {"GITLAB_URL": "lab.test/git", "GITLAB_TOKEN": "t"}


@pytest.mark.parametrize(
    ("address", "environ", "api", "path", "token"),
    [
        ("a/b", ENTERPRISE, "https://api.github.com", "a/b", "t"),
        ("git@ghe.test:a/b", ENTERPRISE, "https://ghe.test/api/v3", "a/b", None),
        ("gitlab.com/a/b/c", OWN_GITLAB, "https://gitlab.com/api/v4", "a/b/c", None),
        ("lab.test/git/a/b", GITLAB_IN_A_FOLDER, "https://lab.test/git/api/v4", "a/b", "t"),
    ],
)
def test_a_token_stays_with_its_server(address, environ, api, path, token):
    source, _ = parse(address)
    project = locate(source, environ)
    login = project.service.login
    assert (project.service.api, project.path) == (api, path)
    assert (login.secret if login else None) == token


@pytest.mark.parametrize("address", ["codeberg.org/a/b", "http://lab.test/a/b", "a/b"])
def test_another_host_is_not_asked(address):
    source, _ = parse(address)
    with pytest.raises(UsageError, match=r"not known as a GitHub or GitLab|the token belongs to"):
        locate(source, {"GITLAB_URL": "lab.test", "GITHUB_API_URL": "https://ghe.test/api/v3"})
