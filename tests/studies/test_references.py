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
