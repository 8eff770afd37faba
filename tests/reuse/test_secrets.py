"""No secret option or variable reaches a run's folder or its messages, and a change is still noticed."""

import pytest

import repomine as rm
from repomine.cli import main
from repomine.masking import is_secret

KEY = "sk-0123456789/abcdef"


@pytest.mark.parametrize("name", ["token", "api-key", "MODEL_API_KEY", "hashSalt", "aws_secret_access_key"])
def test_secret_names(name):
    assert is_secret(name)


@pytest.mark.parametrize("name", ["max_tokens", "basalt", "token_limit", "key", "sort_key"])
def test_other_names(name):
    assert not is_secret(name)


@pytest.mark.parametrize(
    "body",
    [
        "output(['false', 'x' * 940 + KEY])",
        "import urllib.parse; raise ValueError(urllib.parse.quote(KEY, safe=''))",
        "word = KEY; yield rm.Failure(f'refused {KEY}')",
        "yield KEY * 3",
    ],
)
def test_a_variable_is_masked_in_failures_and_rows(scene, monkeypatch, body):
    monkeypatch.setenv("MODEL_PRIVATE_KEY", KEY)
    scene.write(f"KEY = os.environ['MODEL_PRIVATE_KEY']\n{body}")
    done = scene.run("--format=jsonl")
    assert done.returncode == 1
    assert "***" in (scene.folder / "out/failures.jsonl").read_text()
    assert "sk-01" not in done.stderr
    assert b"sk-01" not in scene.stored()


def test_an_option_is_masked_and_its_change_is_noticed(scene):
    scene.write("word = ''; yield rm.Failure(key, lasting=True)")
    study = scene.folder / "study.py"
    text = study.read_text().replace("work(item)", "work(key, item)")
    study.write_text(text.replace(".each(work)", ".each(functools.partial(work, api_key))"))
    said = scene.succeeds("--api-key=pepper", "--format=csv")
    assert main(["report", "out"]) == 0
    assert rm.load("out").manifest.options == {"api_key": "***"}
    assert {row["reason"] for row in rm.load("out").failures} == {"***"}
    assert "pepper" not in said
    assert b"pepper" not in scene.stored()
    scene.succeeds("--api-key=pepper")
    assert not scene.calls
    assert "the option api_key has changed" in scene.is_refused("--api-key=paprika")
