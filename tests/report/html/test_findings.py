"""What a reader sees of mined histories whose answers are known, on the screen and on paper."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import repomine as rm
from tests.report.html.acting import card, report_without_charts, visible_texts, with_text
from tests.report.reading import results
from tests.repos import Repository

ANN = "Ann Archer <ann@example.org>"
AGE = "Lines alive, by the year they were written"


def code(functions, mark=""):
    return "".join(f"def f{n}(x):\n    return 1 if x else {n}{mark}\n" for n in range(functions))


def mined(folder, tables):
    return rm.run(tables, folder, debug=True, quiet=True).path


def rows(browser, title):
    header, *body = browser.run(
        f"[...{card(title)}.querySelectorAll('tr')].map((row) => [...row.cells].map((c) => c.textContent))"
    )
    return [dict(zip(header, cells, strict=True)) for cells in body]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repository(tmp_path_factory.mktemp("project") / "busy")
    start = {"old.py": code(9), "b.py": "1\n", "requirements.txt": "six\n"}
    repo.commit(start, time="2016-03-01", author=ANN)
    change = {"old.py": code(8) + "def f8(x):\n    return x\n", "b.py": "2\n", "requirements.txt": "rich\n"}
    repo.commit(change, "Fix a crash", time="2018-03-01", author="Ann Archer <ann@home.example>")
    renamed = repo.commit({"old.py": None, "a.py": change["old.py"]}, time="2018-06-01", author=ANN)
    fixed = {"a.py": change["old.py"].replace("else 0", "else -1"), "b.py": "3\n"}
    repo.branch("side", renamed)
    repo.commit(fixed, "Fix a sign", time="2019-03-01", branch="side", author="Ann Archer <a@work.example>")
    repo.merge("side", fixed, "Merge the fix of a sign", time="2019-03-02", author=ANN)
    wide = {f"many/{n}.txt": f"{n}\n" for n in range(30)}
    repo.commit({"a.py": fixed["a.py"] + "x = 1\n" * 19, **wide}, time="2020-01-01", author=ANN)
    repo.commit({"b.py": "4\n"}, time="2020-06-01", author=ANN)
    repo.tag("v1.0")
    return repo


@pytest.fixture(scope="module")
def two_years(project, tmp_path_factory):
    tables = rm.study("overview", project, since="2017", until="2018")
    return rm.write_report(mined(tmp_path_factory.mktemp("two-years"), tables))


def test_a_part_of_the_history_does_not_pass_for_today(browser, two_years, tmp_path):
    browser.open(two_years)
    (caption,) = visible_texts(browser, "header p")
    assert caption.endswith(" · Chosen: since 2017; until 2018")
    text = browser.run("document.querySelector('article').innerText")
    assert "At the end of 2018, there are 19 lines of own code" in text
    assert "of their first chosen commit" in text
    assert not re.search("today|newcomer", text, re.IGNORECASE)
    findings = " ".join(visible_texts(browser, ".findings li"))
    assert not re.search("last (two years|twelve months)(?! of the chosen history)", findings)

    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.run(f"{card(AGE)}.querySelector('button[value=svg]').click()")
    browser.wait("Page.downloadProgress", state="completed")
    (picture,) = tmp_path.glob("*.svg")
    words = " ".join(ElementTree.parse(picture).getroot().itertext()).split()
    assert "Chosen: since 2017; until 2018" in " ".join(words)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_printed_chart_is_light_and_fits_the_paper(browser, two_years, theme):
    browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
    browser.open(two_years)
    looks = """[...document.querySelectorAll("article .plot .main-svg:first-child")].map(
        (svg) => [Number(svg.getAttribute('width')), svg.style.backgroundColor])"""
    on_screen = browser.run(looks)
    browser.run(f"addEventListener('beforeprint', () => (window.printed = {looks}))")
    browser.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69, pageRanges="1")
    a4_within_margins = 718
    assert max(width for width, _ in on_screen) > a4_within_margins
    widths, papers = zip(*browser.run("printed"), strict=True)
    assert max(widths) < a4_within_margins
    assert set(papers) == {"rgb(255, 255, 255)"}
    assert browser.run(f"drawAll().then(() => {looks})") == on_screen


def test_a_printed_date_stays_on_one_line(browser, tmp_path):
    title = "Some words that fill the paper " * 8
    tables = results(tmp_path / "out", things=f"SELECT '{title}' AS title, DATE '2020-01-02' AS day")
    browser.open(report_without_charts(tables))
    browser.resize(718, 900)
    browser.call("Emulation.setEmulatedMedia", media="print")
    browser.run("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    lines = f"""(() => {{
        const range = new Range();
        range.selectNodeContents({with_text("td", "2020-01-02")});
        return range.getClientRects().length;
    }})()"""
    assert browser.run(lines) == 1


def test_a_corpus_is_compared_over_one_period(browser, project, tmp_path):
    quiet = Repository(tmp_path / "quiet")
    quiet.commit({"a.py": code(1)}, time="2016-01-01")
    quiet.commit({"a.py": code(5)}, time="2017-01-01")
    broken = Repository(tmp_path / "broken")
    broken.commit({"a.py": code(1)})
    tables = rm.study("overview", rm.repos(project, quiet, broken.url))
    shutil.rmtree(broken.path)
    browser.open(report_without_charts(rm.run(tables, tmp_path / "out", slots=1, quiet=True).path))

    failed, busy, still = rows(browser, "The repositories compared")
    assert failed["repository"].endswith("broken")
    assert set(failed.values()) == {failed["repository"], "failed", ""}
    columns = ("lines of own code", "growth", "commits", "active truck factor", "last release")
    assert [busy[column] for column in columns] == ["38", "+100%", "2", "1", "v1.0"]
    assert [still[column] for column in columns] == ["10", "0%", "0", "0", ""]
    assert visible_texts(browser, "h1") == ["2 of 3 repositories"]
    assert "broken" not in browser.run("document.querySelector('article').dataset.caption")
    choice = with_text("#chooser a", failed["repository"])
    assert "failed" in browser.run(f"getComputedStyle({choice}, '::after').content")


@pytest.fixture(scope="module")
def several_studies(project, tmp_path_factory):
    tables = rm.study("dependencies", project, history=True)
    for study in "szz", "files", "people":
        tables |= rm.study(study, project)
    return report_without_charts(mined(tmp_path_factory.mktemp("studies"), tables))


def test_a_merge_is_no_fix_and_a_renamed_file_is_one(browser, several_studies):
    browser.open(several_studies)
    assert browser.run(f"{with_text('dt', 'Fixes')}.nextSibling.textContent") == "2"
    assert {row["file"]: row["fixes"] for row in rows(browser, "Files fixed most often")} == {
        "a.py": "2",
        "b.py": "2",
    }


def test_a_couplings_share_agrees_with_the_commits(browser, several_studies):
    browser.open(several_studies)
    commits = {row["file"]: row["commits"] for row in rows(browser, "Files changed most often")}
    assert commits["a.py"] == "5"
    pair = rows(browser, "The strongest couplings")[0]
    assert [pair[column] for column in ("file", "commits", "out of", "share")] == ["a.py", "3", "4", "75%"]
    sentence = "in 3 commits, 75% of the first one's 4, not counting 1 more that changed many files at once."
    assert any(sentence in finding for finding in visible_texts(browser, "li"))


def test_a_person_has_a_name_and_all_aliases(browser, several_studies):
    browser.open(several_studies)
    (person,) = rows(browser, "People with several identities")
    assert person["person"] == "Ann Archer"
    assert person["also known as"] == "Ann Archer <a@work.example>, Ann Archer <ann@home.example>"


def test_packages_come_and_go_on_a_day(browser, several_studies):
    browser.open(several_studies)
    stays = {
        row["package"]: (row["came"], row["went"]) for row in rows(browser, "When packages came and went")
    }
    assert stays == {"six (pypi)": ("2016-03-01", "2018-03-01"), "rich (pypi)": ("2018-03-01", "")}
