"""The map of a repository's code."""

from urllib.parse import urlencode

import pytest

import repomine as rm
from tests.report.html import acting
from tests.report.html.acting import card, visible_texts, with_text
from tests.report.reading import Made, Report, results
from tests.repos import Repository

OLD = "Old Hand <old@x.org>"
ANN = "Ann Lee <ann@x.org>"
ODD_NAME = 'Bo "&amp;" #1 \u200f100%'
ODD_FOLDER = "<img src=x> &path=#%41+'\u200f"
ODD_PATH = f"{ODD_FOLDER}/__proto__"
PICTURE = "document.querySelector('.map-picture')"
SEARCH = "document.querySelector('.map input')"
# For each key of the legend, the share of the painted pixels that have its colour.
PAINTED = """(() => {
    const canvas = document.querySelector(".map canvas");
    const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Uint32Array(image.data.buffer);
    const counts = new Map();
    for (const pixel of pixels) if (pixel) counts.set(pixel, (counts.get(pixel) ?? 0) + 1);
    const all = [...counts.values()].reduce((sum, count) => sum + count);
    const shareOf = (colour) => {
        const [red, green, blue] = channelsOf(colour);
        return counts.get(new Uint32Array(new Uint8Array([red, green, blue, 255]).buffer)[0]) / all;
    };
    const keys = [...document.querySelectorAll(".map-key")];
    return keys.map((key) => shareOf(key.style.getPropertyValue("--key")));
})()"""


def code(name, lines):
    plain = "".join(f"{name}_{n} = the_value_of({name!r}, {n})\n" for n in range(lines - 2))
    return f"def {name}(a):\n    return 1 if a else 2\n{plain}"


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    """200 lines count. Ann wrote 100 of them in `src`, someone who left 60, and Bo 40."""
    folder = tmp_path_factory.mktemp("map")
    repo = Repository(folder / "r")
    repo.commit({"old.py": code("old", 60), "logo.png": b"\0"}, author=OLD, time="2012-01-01")
    odd = {ODD_PATH: "text\n" * 10, f"{ODD_FOLDER}/b.py": code("b", 30), "vendor/v.py": code("v", 500)}
    repo.commit(odd, author=f"{ODD_NAME} <bo@x.org>", time="2019-12-01")
    for more in range(3):
        files = {"src/app.py": code("app", 68 + more), "src/util.py": code("util", 28 + more)}
        repo.commit(files, author=ANN, time=f"2020-0{more + 1}-01")
    found = rm.run(rm.study("overview", repo), folder / "out", cache=folder / "cache", debug=True, quiet=True)
    return acting.report_without_charts(found.path)


def address(**choices):
    return f"#{urlencode(choices)}"


def details(browser):
    return browser.run("document.querySelector('.map-details').textContent")


def heading(browser):
    return visible_texts(browser, ".map h4")[0]


def block(browser, title):
    return visible_texts(browser, "[role=listitem] > *", f"{with_text('h5', title)}.parentElement")


def legend(browser):
    return visible_texts(browser, ".map-key")


def middle_of(browser, name):
    return browser.run(f"""{{ {PICTURE}.scrollIntoView();
        const box = {with_text(".map-names span", name)}.getBoundingClientRect();
        ({{x: box.x + box.width / 2, y: box.y + box.height / 2}}) }}""")


def test_area_is_lines_and_colour_is_what_the_legend_says(browser, mined):
    browser.open(mined)
    assert legend(browser) == ["Ann Lee (100%)"]
    for button, keys, shares in (
        ("Recent change", ["none (30%)", "1 to 2 (20%)", "3 to 9 (50%)"], [0.3, 0.2, 0.5]),
        ("Age", ["2019 to 2020 (70%)", "2011 to 2012 (30%)"], [0.7, 0.3]),
        ("People who left", ["0 to 20% (70%)", "80 to 100% (30%)"], [0.7, 0.3]),
    ):
        acting.follow(browser, with_text("button", button))
        assert legend(browser) == keys
        assert browser.run(PAINTED) == pytest.approx(shares, abs=0.02)
    assert "It has 200 lines in 6 files. People who left wrote 30% of the lines." in details(browser)
    assert browser.problems() == []


def test_a_choice_is_told_about_and_is_part_of_the_address(browser, mined):
    def click(point):
        for kind in "mousePressed", "mouseReleased":
            browser.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    browser.open(mined, address(colour="age"))
    point = middle_of(browser, "app.py")
    acting.navigating(browser, lambda: click(point))
    assert browser.run("location.hash") == address(colour="age", path="src/app.py")
    acting.reload(browser)
    assert heading(browser) == "src/app.py" and legend(browser) == ["2019 to 2020 (100%)"]
    assert "It has 70 lines." in details(browser) and "Its maintainer is Ann Lee." in details(browser)
    assert block(browser, "People") == ["Ann Lee", "100% of the lines, 3 recent commits"]
    assert block(browser, "Hot spots") == ["src/app.py", "No. 1: 3 recent commits \xd7 1 decision"]
    assert block(browser, "Changes most often with") == ["src/util.py", "in 3 of 3 commits"]

    acting.follow(browser, with_text("td a", "vendor", card("The largest folders")))
    assert visible_texts(browser, ".map-names span") == ["v.py"]
    assert 0 < browser.run(f"{PICTURE}.getBoundingClientRect().top") < 300
    browser.run(f"scrollTo(0, 1e5); {with_text('td a', 'vendor')}.click()")
    assert 0 < browser.run(f"{PICTURE}.getBoundingClientRect().top") < 300
    acting.follow(browser, with_text("td a", "logo.png", card("The largest files")))
    assert "It has 0 lines." in details(browser)
    for path in "vendor", "src/app.py", "The top folder":
        acting.go_back(browser)
        assert heading(browser) == path
    assert browser.problems() == []


def test_a_person_shows_what_would_be_orphaned_as_the_truck_factor_has_it(browser, mined):
    (factor,) = rm.load(mined.parent)["truck_factor"]
    assert (factor["files"], factor["orphaned_share"], factor["active_names"]) == (4, 1 / 4, ["Ann Lee"])
    browser.open(mined)
    acting.follow(browser, with_text("td a", "Ann Lee", card("Authors, co-authors and bots")))
    assert browser.run("location.hash") == address(person="ann@x.org")
    assert "Without them, 2 of the 4 source files would be orphaned, with 100 lines." in details(browser)
    assert "Another 1 is orphaned already." in details(browser)
    assert block(browser, "Would be orphaned") == ["src/app.py", "70 lines", "src/util.py", "30 lines"]
    assert browser.run(PAINTED) == pytest.approx([0.5, 0.3, 0.15, 0.05], abs=0.02)
    acting.follow(browser, with_text("td a", "Old Hand"))
    assert "They have left. Of the 4 source files, 1 is theirs and orphaned" in details(browser)


def test_paths_and_names_stay_text_also_in_the_address(browser, mined):
    browser.open(mined)
    for typed, name in ("__proto", ODD_PATH), ("bo@x", ODD_NAME):
        acting.type_into(browser, SEARCH, typed)
        acting.navigating(browser, lambda: acting.press(browser, "Enter"))
        acting.reload(browser)
        assert heading(browser) == name
        assert browser.run("document.querySelectorAll('img').length") == 0
    unknown = address(path="<img src=x>", person="__proto__", colour="constructor") + "%"
    acting.navigating(browser, lambda: browser.run(f"location.hash = {unknown!r}"))
    assert visible_texts(browser, ".map .warning") == [
        "This map has no file or folder <img src=x>.",
        "This map has no person __proto__.",
    ]
    assert browser.problems() == []


def test_keys_and_a_finger_choose_and_it_fits_a_phone_and_paper(browser, mined):
    browser.open(mined)
    browser.run(f"{PICTURE}.focus()")
    for path in "src", "src/app.py":
        acting.press(browser, "ArrowRight")
        acting.navigating(browser, lambda: acting.press(browser, "Enter"))
        assert heading(browser) == path
    acting.navigating(browser, lambda: acting.press(browser, "Backspace"))
    assert heading(browser) == "The top folder"

    acting.as_paper(browser)
    assert browser.run("document.querySelector('.map canvas').getBoundingClientRect().right") < 718
    assert legend(browser) and not visible_texts(browser, ".map-controls")

    browser.call("Emulation.setEmulatedMedia", media="")
    acting.as_phone(browser)
    acting.reload(browser)
    browser.call("Emulation.setTouchEmulationEnabled", enabled=True)
    point = middle_of(browser, "old.py")

    def tap():
        browser.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        browser.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    acting.navigating(browser, tap)
    browser.call("Emulation.setTouchEmulationEnabled", enabled=False)
    assert heading(browser) == "old.py"
    assert browser.run("document.documentElement.scrollWidth") == 390


def flat_run(folder, sizes):
    """The tables of `owners` for repositories without folders, whose file numbered `n` has `n` lines."""
    files = " UNION ALL ".join(
        f"SELECT '{repo}' AS repo, range + 1 AS n FROM range({n})" for repo, n in sizes
    )
    places = f"""SELECT repo, coalesce('f' || n, '') AS path, sum(n)::BIGINT AS lines
        FROM ({files}) GROUP BY GROUPING SETS ((repo, n), (repo)) ORDER BY repo, path"""
    owners = f"""SELECT *, path = '' AS is_folder, 'A' AS owner, 1.0::DOUBLE AS owner_share,
        to_timestamp(1e9) AS owner_last_time, 'A' AS maintainer, 'a' AS maintainer_person,
        3 AS recent_commits, 0.0::DOUBLE AS inactive_share,
        true AS owner_active, false AS stands_in, false AS incomplete,
        2001 AS median_year, to_timestamp(1e9) AS last_time, true AS is_written_here FROM ({places})"""
    contributions = f"""SELECT *, 'a' AS person, 'A' AS name, 3 AS recent_commits, true AS active,
        false AS is_bot FROM ({places})"""
    tables = {"owners": Made("owners", owners), "contributions": Made("owners", contributions)}
    return results(folder, [repo for repo, _ in sizes], **tables)


def test_each_repository_of_a_corpus_has_its_own_map(tmp_path):
    sizes = [(f"host/r{files}", files) for files in range(1, 7)]
    report = Report(flat_run(tmp_path / "out", sizes))
    assert report.map is None
    for repo, files in sizes:
        lines = [place["lines"] for place in report.of(repo).map["places"]]
        assert lines == [sum(range(files + 1)), *range(1, files + 1)]


def test_a_map_holds_twenty_thousand_files_and_says_when_it_is_cut(browser, tmp_path):
    browser.open(
        acting.report_without_charts(flat_run(tmp_path / "out", [("r", 20_003)])), address(path="f4")
    )
    assert heading(browser) == "f4" and "It has 4 lines." in details(browser)
    assert "it holds the largest 20,000 of 20,003 files" in visible_texts(browser, ".map > .note")[0]
    acting.type_into(browser, SEARCH, "nothing")
    assert visible_texts(browser, ".map-found") == [
        "Nothing on the map matches “nothing”. The map lacks the smallest 3 files. "
        "It holds the people with a living line, a recent commit or a file of which they are a main author."
    ]
    assert browser.run("document.querySelectorAll('.map *').length") < 1_000
    assert browser.problems() == []
