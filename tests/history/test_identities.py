import random

import pytest

from repomine.history.identities import Corrections, Identity, merge, proposal
from repomine.history.mailmap import Mailmap

SUBVERSION_ID = "95fbf360-2702-46e8-84d8-6de9ca90a270"


def identity_of(written):
    return Identity(*written.removesuffix(">").split(" <"))


def merged(identities, mailmap="", own=""):
    """The earlier an identity is listed, the more commits it has."""
    recorded = [(name.encode(), email.encode()) for name, email in map(identity_of, identities)]
    counts = {identity: len(recorded) - place for place, identity in enumerate(recorded)}
    found = merge(counts, Mailmap(mailmap.encode()), Corrections(mailmap=own))
    return [found[identity] for identity in recorded]


def persons(*arguments, **options):
    ids = [alias.person.id for alias in merged(*arguments, **options)]
    return [list(dict.fromkeys(ids)).index(id) for id in ids]


@pytest.mark.parametrize(
    ("main", "other", "reason"),
    [
        ("Ann Lee <ann@x.org>", "root <ANN@x.org>", "same address"),
        ("Ann Lee <git@lee.org>", "al <git@lee.org>", "same address"),
        ("Ann Lee <12+ann@users.noreply.github.com>", "A <ann@users.noreply.github.com>", "same account"),
        ("Ann Lee <12+ann@users.noreply.github.com>", "A <12+lee@users.noreply.github.com>", "same account"),
        ("Zoë Lee <zoe@x.org>", "LEE, Zoe <root@localhost>", "same full name"),
        ("Ann Lee <ann@x.org>", "Ann Lee via Dev <dev@lists.org>", "same full name"),
        ("山田太郎 <a@x.org>", "山田太郎 <b@y.org>", "same full name"),
        ("Ann Leeds <ann@x.org>", "annleeds <a@y.org>", "same handle"),
        ("Ann Leeds <aleeds@x.org>", "aleeds <a@y.org>", "same handle"),
        ("Ann Reed <ann@x.org>", "areed <areed>", "same handle"),
        ("Ann Reed <ann@x.org>", f"areed <areed@{SUBVERSION_ID}>", "same handle"),
        ("Ann Lee <ann@x.org>", f"ann@x.org <ann@x.org@{SUBVERSION_ID}>", "same address"),
        ("Ann <lee77@x.org>", "ann <lee77@y.org>", "same name and mailbox"),
    ],
)
def test_what_joins(main, other, reason):
    first, second = merged([main, other])
    assert first.person == second.person
    assert first.reason == "main identity"
    assert (second.reason, str(second.via)) == (reason, main)


@pytest.mark.parametrize(
    "identities",
    [
        *(
            [f"{name} <a@x.org>", f"{name} <b@y.org>"]
            for name in ("root", "Unknown", "Your Name", "", "Michael")
        ),
        *(
            [f"Ann Lee <{address}>", f"Bo Chan <{address}>"]
            for address in (
                *("", "root@x.org", "unknown", "none@none", "you@example.com", "noreply@github.com"),
                *("no-reply@x.org", "git@github.com", "ghost@users.noreply.github.com", "x@noreply.x.org"),
            )
        ),
        ["Ann Lee <team@x.org>", "Bo Chan <team@x.org>", "Cy Diaz <team@x.org>"],
        ["alex <alex@x.org>", "alex <alex@y.org>"],
        ["Jane Smith <jsmith@x.org>", "John Smith <jsmith@y.org>", "jsmith <j@z.org>"],
        ["Jane Smith <jane@x.org>", "John Smith <john@y.org>", "jsmith <jsmith>"],
        ["Ann Reed <ann@x.org>", "areed <a@y.org>"],
        ["Ann Lee <ann@x.org>", "release-bot <ann@x.org>"],
    ],
)
def test_what_strangers_share_joins_nobody(identities):
    assert persons(identities) == list(range(len(identities)))


def test_the_users_mailmap_has_the_last_word():
    everyone = ["Ann Lee <a@x.org>", "Ann Lee <b@y.org>", "nick <n@z.org>", "Bo Chan <bo@x.org>"]
    projects = "Bo Chan <bo@x.org> <n@z.org>"
    assert persons(everyone, projects) == [0, 0, 1, 1]
    assert persons(everyone, projects, "Ann Lee <a@x.org> <n@z.org>") == [0, 0, 0, 1]
    assert persons(everyone, projects, "Ann Lee <n@z.org>") == [0, 0, 0, 1]
    assert persons(everyone, projects, "Ann Lee <b@y.org> Ann Lee <b@y.org>") == [0, 1, 2, 2]
    assert persons(everyone, "", "Ann Lee <a@x.org> <n@z.org>\nAnn Lee <b@y.org> <bo@x.org>") == [0, 1, 0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_the_proposal_gives_the_same_persons(seed):
    chance = random.Random(seed)
    names = ["Ann Lee", "ann lee", "Bo Chan", "Cy Diaz", "root", "bochan", "Di"]
    addresses = [*(f"{box}@x.org" for box in "abcdefghij"), "root@x.org", ""]
    everyone = list(dict.fromkeys(f"{chance.choice(names)} <{chance.choice(addresses)}>" for _ in range(9)))
    pairs = [
        (Identity(alias.person.name, alias.person.email), identity_of(written))
        for alias, written in zip(merged(everyone), everyone, strict=True)
    ]
    assert persons(everyone, own="".join(proposal(pairs))) == persons(everyone)
