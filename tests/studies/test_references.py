import pytest

import repomine as rm


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("See #12 (#13)", [(12, None, False, None), (13, None, False, None)]),
        (
            "Fixes: #1, #2 and GH-3; see #4",
            [*((n, None, True, None) for n in (1, 2, 3)), (4, None, False, None)],
        ),
        ("fix#5\nCLOSED issue #6.", [(5, None, True, None), (6, None, True, None)]),
        ("Fix the crash of #7", [(7, None, False, None)]),
        ("This does not fix #7, a prefix #8", [(7, None, False, None), (8, None, False, None)]),
        ("Resolves a/b#9, g/s/p!3", [(9, None, True, "a/b"), (3, "pull", True, "g/s/p")]),
        ("Closes https://github.com/a/b/issues/5#issuecomment-1", [(5, "issue", True, "github.com/a/b")]),
        ("https://lab.test:81/a/b/-/merge_requests/5/diffs", [(5, "pull", False, "lab.test:81/a/b")]),
        ("[LANG-1234] Fix LOG4J2-7", [(1234, "jira", False, "LANG"), (7, "jira", True, "LOG4J2")]),
        ("Merge feature/IO-12-fast", [(12, "jira", False, "IO")]),
        ("https://issues.test/jira/browse/IO-3", [(3, "jira", False, "IO")]),
        ("UTF-8 SHA-256 CVE-2020-1234 ISO-8859-1 PEP-8 JDK-1.8 x-RAY-1", []),
        ("#12ab34 &#39; #0 #1.5 a#1 https://x.test/page#12 #12345678901", []),
    ],
)
def test_references(message, expected):
    assert list(rm.references(message)) == expected


OTHER = "https://github.com/o/p/issues/12"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("cart_SHOP-12_fast SHOP-13/SHOP-14 fix-SHOP-15", [12, 13, 14, 15]),
        ("feature/#12-fast issue_#13_b #14/#15 my_gh-16_b team/cart_#17", [12, 13, 14, 15, 16, 17]),
        ("修复#12的问题和SHOP-13问题，见https://x.test/a和＃14", [12, 13, 14]),  # noqa: RUF001
        ("debug 12, a bug 1.5, ab=3, x=1&b=2, en_US.UTF-8, LC_UTF-8", []),
    ],
)
def test_what_may_stand_beside_a_reference(message, expected):
    assert [found.number for found in rm.references(message)] == expected


@pytest.mark.parametrize(
    "message",
    [
        f"Fixes [#12]({OTHER})",
        f'Fixes [the crash of #3]({OTHER}#top "Crash")',
        f"[Fixes #12]({OTHER})",
        f'Fixes <a href="{OTHER}"><code>#12</code></a>',
        f"Fixes `#12 <{OTHER}>`_",
        f"Fixes [#12]\n\n[#12]: {OTHER}",
        f"Fixes [#12][crash]\n\n[Crash]: {OTHER}",
        f"Fixes {OTHER}, not [#12](https://tracker.test/12)",
    ],
)
def test_a_links_target_decides_whose_issue_it_is(message):
    found = list(rm.references(message))
    assert found[0] == (12, "issue", True, "github.com/o/p")
    assert {reference.project for reference in found} == {"github.com/o/p"}


@pytest.mark.parametrize(
    ("message", "kind", "closes"),
    [
        ("Closes https://gitlab.com/a/b/-/work_items/12", "issue", True),
        ("Mend it\n\nCloses-Bug: #12", "bug", True),
        ("Mend it\n\nCloses-bug: 12", "bug", True),
        ("Mend it\n\nPartial-Bug: #12", "bug", False),
        ("Mend it\n\nRelated-Bug: #12", "bug", False),
        ("Bug 12 - Mend it. r=bob", "bug", True),
        ("[Bug 12] Mend it", "bug", True),
        ("Mend it, b=12", "bug", True),
        ("Mend it\n\nBUG: 12", "bug", True),
        ("Mend it\n\nResolves: rhbz#12", "bug", True),
        ("Mend it\n\nBug: https://bugs.test/show_bug.cgi?id=12", "bug", True),
        ("See https://bugs.test/show_bug.cgi?id=12#c3", "bug", False),
        ("Backed out changeset abc (bug 12)", "bug", False),
        ("Fixes bug 12", "bug", True),
        ("Fixes bug #12", None, True),
    ],
)
def test_the_forms_of_other_trackers(message, kind, closes):
    assert [(found.number, found.kind, found.closes) for found in rm.references(message)] == [
        (12, kind, closes)
    ]


def test_a_projects_own_forms():
    forms = [r"ticket #?(\d+)", r"\bT\d+", r"(shop-\d+)", "x*"]
    assert list(rm.references("Fixes Ticket #12 and T013; see shop-14, #15", forms)) == [
        (12, "issue", True, None),
        (13, "issue", True, None),
        (14, "jira", False, "SHOP"),
        (15, None, False, None),
    ]
    with pytest.raises(rm.UsageError, match="not a regular expression"):
        rm.links(rm.repos("."), forms=["("])
