"""Tables that hold all their rows, and the reader's place on a page."""

from urllib.parse import urlencode

import pytest

import repomine as rm
from repomine.report.html import document
from tests.report.html import acting
from tests.report.html.acting import card, visible_texts, with_text
from tests.report.reading import Made, Report, Shown, results

BIG = "host/big"
SMALL = "gitlab.example.org/a-group-with-a-long-name/and-its-subgroup/small"
FILES = card("Files changed most often")
FILTER = f"{FILES}.querySelector('input')"


def run_of_files(folder, sizes):
    """The file numbered `n` has `n` commits."""
    repos = " UNION ALL ".join(
        f"SELECT '{repo}' AS repo, range + 1 AS n FROM range({n})" for repo, n in sizes
    )
    query = f"""SELECT repo, 'src/' || md5(n::VARCHAR) || '/file' || n || '.py' AS path, true AS alive,
        n AS commits, n AS churn, 1 AS authors, 'Ann Marie Lee-Chan' AS main_owner, 1 / n AS main_share,
        to_timestamp(1e9) AS last_time FROM ({repos}) ORDER BY repo, n"""
    return results(folder, [repo for repo, _ in sizes], files=Made("files", query))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = run_of_files(tmp_path_factory.mktemp("files"), [(BIG, 20_005), (SMALL, 705)])
    return acting.report_without_charts(folder)


def of(repo):
    return f"#{urlencode({'repo': repo})}"


def commits(browser):
    return [int(text.replace(",", "")) for text in visible_texts(browser, "td:nth-child(2)", FILES)]


def extent(browser):
    (text,) = visible_texts(browser, ".extent", FILES)
    return text


def sort_by(browser, column):
    browser.run(f"{with_text('th button', column, FILES)}.click()")


def test_sorting_and_filtering_reach_every_row_and_a_cut_is_told(browser, corpus):
    browser.open(corpus, of(SMALL))
    assert extent(browser) == "These are the first 10 of 705 rows."
    sort_by(browser, "their share")
    assert commits(browser) == list(range(1, 11))
    acting.type_into(browser, FILTER, "FILE300.py")
    assert commits(browser) == [300]
    assert extent(browser) == "1 of the 705 rows matches “FILE300.py”."
    acting.type_into(browser, FILTER, "<b>nothing")
    assert extent(browser) == "None of the 705 rows matches “<b>nothing”."

    acting.follow(browser, with_text("#chooser a", BIG))
    sort_by(browser, "commits")
    assert commits(browser) == list(range(6, 16))
    acting.type_into(browser, FILTER, "file5.py")
    assert extent(browser).startswith("None of the 20,000 rows matches “file5.py”. The table is cut")
    assert "holds the first 20,000 of 20,005 rows" in extent(browser)
    assert browser.problems() == []


def test_back_and_a_reload_restore_the_scroll_position_the_filter_and_the_order(browser, corpus):
    def place():
        return browser.run(f"[scrollY, {FILTER}.value]"), commits(browser)

    browser.open(corpus)
    acting.type_into(browser, FILTER, "file19")
    sort_by(browser, "commits")
    browser.run(f"{FILES}.querySelector('.all').click(); scrollTo(0, 700)")
    left = place()
    assert left[0] == [700, "file19"] and len(left[1]) == 110
    acting.follow(browser, with_text("td a", BIG, FILES))
    assert place()[0] == [0, ""]
    assert browser.run("document.activeElement.textContent") == BIG
    acting.go_back(browser)
    assert place() == left
    acting.reload(browser)
    assert place() == left


def test_the_focus_passes_to_the_new_rows_and_stays_clear_of_the_top_bar(browser, corpus):
    acting.as_phone(browser)
    browser.open(corpus, of(SMALL))
    name = "document.querySelector('#chooser summary')"
    assert browser.run(f"{name}.textContent") == SMALL
    assert browser.run(
        f"{name}.scrollWidth <= {name}.clientWidth && {name}.scrollHeight <= {name}.clientHeight"
    )
    assert browser.run("document.documentElement.scrollWidth") == 390

    browser.run(f"{FILES}.querySelector('.all').focus()")
    acting.press(browser, "Enter")
    assert browser.run("document.activeElement.sectionRowIndex") == 5
    browser.run(f"scrollBy(0, {FILES}.querySelector('thead').getBoundingClientRect().top - 5)")
    acting.press(browser, "Tab", acting.SHIFT)
    below_the_bar = """document.activeElement.getBoundingClientRect().top
        - document.querySelector("nav").getBoundingClientRect().bottom"""
    assert browser.run("document.activeElement.textContent") == "last change"
    assert browser.run(below_the_bar) >= 0


def test_paper_has_as_many_rows_as_it_says_and_all_columns(browser, corpus):
    browser.open(corpus, of(SMALL))
    acting.as_paper(browser)
    assert commits(browser) == list(range(705, 665, -1))
    assert extent(browser) == "These are the first 40 of 705 rows."
    right = "getBoundingClientRect().right"
    assert browser.run(f"{FILES}.querySelector('table').{right} <= {FILES}.{right}")


def test_without_room_every_repository_keeps_a_page_and_the_largest_say_what_they_lack(
    browser, tmp_path, monkeypatch
):
    folder = run_of_files(tmp_path / "out", [(BIG, 5_000), (SMALL, 100)])
    limit = acting.report_without_charts(folder).stat().st_size - 20_000
    monkeypatch.setattr(document, "_LARGEST", limit)
    path = acting.report_without_charts(folder)
    assert path.stat().st_size < limit
    assert len(Shown(path.read_text("utf-8")).of(SMALL).rows("Files changed most often")) == 100
    browser.open(path, of(BIG))
    assert "holds the first 40 of 5,000 rows" in extent(browser) and "--repo NAME" in extent(browser)
    monkeypatch.undo()
    assert len(Report(folder, repo=BIG).rows("Files changed most often")) == 5_000


def test_a_table_on_a_users_page_holds_its_rows_too(tmp_path):
    folder = results(tmp_path / "out", own="SELECT 'r' AS repo, 'n' || range AS name FROM range(705)")
    page = "def page(report):\n    report.table('Names', report.sql('SELECT name FROM own'))\n"
    (tmp_path / "mine.py").write_text(f"def study(repos):\n    return {{}}\n{page}")
    rm.write_report(folder, study=tmp_path / "mine.py")
    assert Report(folder).rows("Names") == [{"name": f"n{number}"} for number in range(705)]
