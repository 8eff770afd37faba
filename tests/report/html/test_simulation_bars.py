"""A simulation's page in a real browser."""

import pytest

import repomine as rm
from repomine.simulation import compare, load

BARS = """[...document.querySelector("figure").querySelectorAll(".bars .point path")].map(
    (bar) => bar.getBoundingClientRect().width)"""
PLOT_WIDTH = 'document.querySelector("figure .nsewdrag").getBoundingClientRect().width'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """`round-robin` takes 50 times as long as `pull`, and far longer still than `lookahead`."""
    folder = tmp_path_factory.mktemp("simulation")
    jobs = [{"bytes": 1e6}] * 100
    workers = [{"name": "quick", "work_rate": 1e6}, {"name": "<b>crawler</b>", "work_rate": 5e3}]
    compare(load({"jobs": jobs, "workers": workers}), "lookahead,pull,round-robin", 1).save(folder)
    return rm.write_report(folder)


@pytest.mark.parametrize("width", [1280, 400])
def test_one_slow_policy_does_not_squeeze_the_other_bars(browser, page, width):
    browser.resize(width, 2000)
    browser.open(page)
    fastest, second, _ = browser.run(BARS)
    assert fastest > browser.run(PLOT_WIDTH) / 4
    assert second == pytest.approx(2 * fastest, rel=0.02)
    assert browser.run('document.querySelector("figure .annotation-text").textContent') == "2 h 47 min →"
    assert browser.run("document.documentElement.scrollWidth") == width
    assert browser.problems() == []


def test_the_page_tells_the_scenario_the_policies_and_the_reason(browser, page):
    browser.open(page)
    text = browser.run("document.querySelector('main').textContent")
    assert "1 worker called <b>crawler</b> (1 slot" in text
    assert "round-robin: Deals each job at once" in text
    assert "The others wait for the worker <b>crawler</b>." in text
