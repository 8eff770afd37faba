import random

import pytest

from repomine.git import history
from repomine.history.strata import Strata
from tests.repos import random_history


@pytest.mark.parametrize("seed", range(3))
def test_what_lies_between_two_tags_is_what_git_lists(tmp_path, open_store, seed):
    repo = random_history(tmp_path / "repo", seed, 80)
    commits = history.walk(open_store(repo), repo.commits)
    tagged = random.Random(seed).sample(repo.commits, 6)
    strata = Strata(commits, tagged)
    for later in tagged:
        for earlier in (None, *tagged):
            expected = repo.git("rev-list", later, *([f"^{earlier}"] if earlier else [])).decode().split()
            assert sorted(strata.between(earlier, later)) == sorted(expected)
