"""The pages in a real browser."""

import struct
from xml.etree import ElementTree

import pytest

import repomine as rm
from repomine.results.formats import literal
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker
from repomine.simulation import compare, load, sweep
from tests.report.reading import Made, results, trace

NAMES = ["<a href=x>L</a>", "</script><!--", "<img src=x>", "&lt; %{y} $x$", "a<br>'\"b", "__proto__"]
FOLDER = "src/" + "a-folder-with-a-long-name/" * 7
YEARS = "Lines alive, by the year"
LABELS = """[...document.querySelectorAll("figure")].map(
    (figure) => [...figure.querySelectorAll("text, .keys button")].map((text) => text.textContent))"""
UNFOLD = "document.querySelectorAll('main details').forEach((part) => (part.open = true)); drawAll()"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Thirty layers of years in `host/big` and one in `host/small`, long paths, and a long failure."""
    return rm.write_report(
        results(
            tmp_path_factory.mktemp("corpus"),
            ["host/big", "host/small"],
            by_year=Made(
                "survival",
                """SELECT if(y = 1990, 'host/small', 'host/big') AS repo, m::VARCHAR AS commit,
                to_timestamp(1.6e9 + m * 1e7) AS time, y AS year, y * m AS lines
                FROM range(1990, 2020) a(y), range(1, 4) b(m) ORDER BY repo, m""",
            ),
            coupling=Made(
                "files",
                f"""SELECT 'host/big' AS repo, '{FOLDER}' || a AS path, '{FOLDER}' || b AS other,
                a * b + 1 AS together, (a + 1) / 24 AS confidence
                FROM range(24) s(a), range(24) t(b) WHERE a <> b""",
            ),
            failures=f"""SELECT 'host/big' AS repo, repeat('f', 40) AS commit, '{FOLDER}' AS path,
                'count_lines' AS step, repeat('it went wrong ', 20) AS reason""",
        )
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    names = f"unnest([{', '.join(map(literal, NAMES))}])"
    results(
        folder,
        NAMES,
        study=NAMES[2],
        options={"x": NAMES[1]},
        lines=Made(
            "lines",
            f"""SELECT n AS repo, m::VARCHAR AS commit, to_timestamp(1e9 + m * 1e7) AS time,
            n AS language, m AS lines FROM {names} a(n), range(1, 4) b(m) ORDER BY n, m""",
        ),
        together=Made(
            "technologies", f"SELECT n AS technology_a, chr(1) AS technology_b, 1 AS repos FROM {names} a(n)"
        ),
        own=f'SELECT n AS repo, n AS "{NAMES[2]}" FROM {names} a(n)',
        failures=f"""SELECT n AS repo, n AS commit, n AS path, n AS step, n AS reason
            FROM {names} a(n), range(3)""",
    )
    events = [(0, ev.Submitted([Job(id, name, name, batch=id) for id, name in enumerate(NAMES)]))]
    for id, name in enumerate(NAMES):
        events += [(0, ev.Joined(Worker(name))), (0, ev.Started(name, id)), (1, ev.Finished(name, id, 1))]
    return rm.write_report(trace(folder, *events))


def figure(title):
    return f"[...document.querySelectorAll('figure')].find((f) => f.innerText.startsWith({title!r}))"


def hover(browser, title, down=1 / 12):
    """The text that shows when the mouse is over a chart, by default its upper part."""
    x, y = browser.run(f"""(() => {{
        {figure(title)}.scrollIntoView({{block: "center"}});
        const box = {figure(title)}.querySelector(".nsewdrag").getBoundingClientRect();
        return [box.x + box.width * 0.51, box.y + box.height * {down}];
    }})()""")
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
    return browser.run(f"""new Promise((done) => {{
        const look = (left) => {{
            const text = {figure(title)}.querySelector(".hoverlayer").textContent;
            text || !left ? done(text) : setTimeout(look, 50, left - 1);
        }};
        look(400);
    }})""")


def card(title):
    return f"[...document.querySelectorAll('div.card')].find((card) => card.innerText.startsWith({title!r}))"


def until_drawn(browser, subject):
    browser.run(f"""new Promise((done) => {{
        const look = () => (document.body?.dataset.drawn === {subject!r} ? done() : setTimeout(look, 20));
        look();
    }})""")


def choose(browser, typed, subject):
    browser.run("""document.querySelector("#chooser summary").click();
        new Promise((done) => document.querySelector("#chooser").addEventListener("toggle", done))""")
    browser.call("Input.insertText", text=typed)
    browser.call("Input.dispatchKeyEvent", type="keyDown", key="Enter")
    until_drawn(browser, subject)


def saved(browser, title, kind, folder):
    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
    browser.events.clear()
    browser.run(f"{figure(title)}.querySelector('button[value={kind}]').click()")
    browser.wait("Page.downloadProgress", state="completed")
    (path,) = folder.glob(f"*.{kind}")
    return path


def texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_names_stay_text_and_nothing_is_requested(browser, study, tmp_path):
    browser.open(study)
    browser.run(UNFOLD)
    labels = browser.run(LABELS)
    assert all(labels), "a chart is empty"
    assert all(set(NAMES) <= set(chart) for chart in labels[:3])
    assert {"\\x01", *NAMES} == {label.rpartition(" · ")[0] for label in labels[3]} - {""}
    assert all(name in hover(browser, "Lines by language") for name in NAMES)
    assert min(NAMES) in hover(browser, "own")
    assert f"{min(NAMES)}: {min(NAMES)}" in hover(browser, "Timeline")
    cells = browser.run(f"[...{card('18 failures')}.querySelectorAll('td')].map((cell) => cell.textContent)")
    assert set(NAMES) <= set(cells)
    for name in NAMES[0], NAMES[-1], NAMES[1]:
        choose(browser, name, name)
        assert browser.run("document.querySelector('h1').textContent") == name
        assert f"100% {name}." in browser.run("document.querySelector('.findings').textContent")
        assert browser.run("document.querySelectorAll('main a:not([href^=\"#repo=\"]), img, br').length") == 0
    assert browser.problems() == []
    assert f"Lines by language{NAMES[1]} · Mined on 2025-01-01" in texts(
        saved(browser, "Lines by language", "svg", tmp_path)
    )
    assert browser.problems() == []


def test_back_shows_and_saves_the_repository_that_the_chooser_names(browser, corpus, study, tmp_path):
    def shown():
        name = browser.run("document.querySelector('#chooser summary').textContent")
        return name, browser.run(f"{figure(YEARS)}.querySelector('.plot').data.length")

    browser.open(corpus)
    choose(browser, "SMA host", "host/small")
    assert shown() == ("host/small", 1)
    browser.open(study)
    history = browser.call("Page.getNavigationHistory")
    browser.events.clear()
    browser.call("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])
    browser.wait("Page.frameNavigated")
    until_drawn(browser, "host/small")
    assert shown() == ("host/small", 1)
    svg = saved(browser, YEARS, "svg", tmp_path)
    assert svg.name == "lines-alive-by-the-year-they-were-written-host-small.svg"
    assert {f"{YEARS} they were writtenhost/small · Mined on 2025-01-01", "1990"} <= set(
        texts(svg)
    ) and "1991" not in texts(svg)
    browser.run("history.back()")
    until_drawn(browser, "2 repositories")
    assert shown() == ("All repositories", 30)


def test_a_saved_chart_has_its_whole_legend_and_a_hover_its_whole_path(browser, corpus, tmp_path):
    browser.open(corpus)
    assert hover(browser, "Files that change together", down=0.1).count(f"host/big: {FOLDER}") == 2
    picture = ElementTree.parse(saved(browser, YEARS, "svg", tmp_path))
    assert "the sum of each repository's latest snapshot" in "".join(picture.getroot().itertext())
    entries = picture.findall(".//{*}g[@class='traces']")
    (box,) = picture.iterfind(".//{*}g[@class='legend']/{*}rect[@class='bg']")
    lowest = max(float(entry.get("transform").strip(")").split(",")[1]) for entry in entries)
    assert len(entries) == 30 and lowest < float(box.get("height"))
    size = struct.unpack(">II", saved(browser, YEARS, "png", tmp_path).read_bytes()[16:24])
    assert size == tuple(3 * int(picture.getroot().get(side)) for side in ("width", "height"))


def test_tables_sort_filter_and_unfold_and_a_legend_hides(browser, corpus):
    def commits(action=""):
        return browser.run(f"""{{ const card = {card("The strongest")}; {action};
            [...card.querySelectorAll("tr:not([hidden]) td:nth-child(3)")].map((td) => +td.textContent) }}""")

    browser.open(corpus, "#repo=host%2Fbig")
    strongest = sorted((a * b + 1 for a in range(24) for b in range(a)), reverse=True)
    assert commits() == strongest[:10]
    assert commits("card.querySelectorAll('th button')[2].click()") == strongest[::-1][:10]
    assert commits("card.querySelector('.all').click()") == strongest[::-1][:110]
    typed = "const box = card.querySelector('input'); box.value = 'NAME/23 name/22'"
    assert commits(f"{typed}; box.dispatchEvent(new Event('input'))") == [507]
    layers = f"{figure(YEARS)}.querySelectorAll('.scatterlayer .trace').length"
    assert (
        browser.run(f"{figure(YEARS)}.querySelector('.keys button').click(); drawAll().then(() => {layers})")
        == 28
    )


def test_a_dark_phone_shows_everything_and_scrolls(browser, corpus):
    browser.call(
        "Emulation.setDeviceMetricsOverride", width=390, height=800, deviceScaleFactor=1, mobile=True
    )
    browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    browser.open(corpus)
    browser.run(UNFOLD)
    outside = """[...document.querySelectorAll("td, th, .keys button, li, dd, h1, .plot, nav > *")].filter(
        (part) => part.getBoundingClientRect().right > 390).map((part) => part.textContent)"""
    assert browser.run(outside) == [] and browser.run("document.documentElement.scrollWidth") == 390
    assert (
        browser.run(f"{figure('Files that')}.querySelector('.nsewdrag').getBoundingClientRect().width") > 180
    )
    keys = (
        f"[...{figure(YEARS)}.querySelectorAll('.keys button')].filter((key) => key.checkVisibility()).length"
    )
    assert browser.run(keys) == 30
    card_colour, chart_colour = browser.run(f"""[{figure(YEARS)}, {figure(YEARS)}.querySelector("svg")].map(
        (part) => getComputedStyle(part).backgroundColor)""")
    assert card_colour == chart_colour == "rgb(24, 29, 39)"
    before = browser.run(
        f"{figure(YEARS)}.querySelector('.plot').scrollIntoView({{block: 'center'}}); scrollY"
    )
    browser.call("Emulation.setTouchEmulationEnabled", enabled=True)
    for kind, y in ("touchStart", 480), ("touchMove", 420), ("touchMove", 340), ("touchMove", 280):
        browser.call("Input.dispatchTouchEvent", type=kind, touchPoints=[{"x": y / 2, "y": y}])
    browser.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
    browser.call("Emulation.setTouchEmulationEnabled", enabled=False)
    assert browser.run("new Promise((done) => requestAnimationFrame(() => done(scrollY)))") > before + 50
    assert browser.run(f"{figure(YEARS)}.querySelector('.plot').layout.yaxis.autorange")
    assert browser.problems() == []


def test_a_simulation_is_drawn_and_fits_a_phone(browser, tmp_path):
    found = compare(load("mmk", {"arrivals.batches": 200}), ["pull"], 2)
    found.sweep = sweep(load("mmk", {"arrivals.batches": 200}), ["pull"], [0.3, 0.6], 2)
    found.scenario = NAMES[0]
    found.rows[0].label = NAMES[0]
    found.sweep[0].policy = NAMES[0]
    found.latencies = {NAMES[0]: found.latencies["pull"]}
    found.save(tmp_path)
    browser.resize(400, 800)
    browser.open(rm.write_report(tmp_path))
    assert browser.run("document.documentElement.scrollWidth") == 400
    assert [NAMES[0] in chart for chart in browser.run(LABELS)] == [True, False, False, True, True]
    assert browser.problems() == []
