"""What a reader does to a page in the browser."""

import json
from unittest import mock

import repomine as rm
from repomine.report.html import annexes, document
from tests.report.browser import DRAWN

KEY_CODES = {"Enter": 13, "Tab": 9, "Backspace": 8, "ArrowRight": 39}
SHIFT = 8


def report_without_charts(folder):
    """The chart library takes most of the time that a page needs to open."""
    library = annexes.packed(b";", effort=1, id="library"), document._digest(";")
    with mock.patch.object(document, "_library", return_value=library):
        return rm.write_report(folder)


def navigating(browser, action):
    """Do something that changes the address, and wait until the page has followed."""
    browser.run("window.moved = new Promise((done) => addEventListener('hashchange', done, {once: true})); 0")
    action()
    browser.run(f"moved.then(() => showing).then(() => {DRAWN})")


def follow(browser, element):
    navigating(browser, lambda: browser.run(f"{element}.click()"))


def go_back(browser):
    navigating(browser, lambda: browser.run("history.back()"))


def reload(browser):
    browser.events.clear()
    browser.call("Page.reload")
    browser.wait("Page.loadEventFired")
    browser.run(DRAWN)


def press(browser, key, modifiers=0):
    text = {"text": "\r"} if key == "Enter" else {}
    event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key], "modifiers": modifiers}
    browser.call("Input.dispatchKeyEvent", type="keyDown", **event, **text)
    browser.call("Input.dispatchKeyEvent", type="keyUp", **event)


def type_into(browser, box, text):
    browser.run(f"{box}.focus(); {box}.select()")
    browser.call("Input.insertText", text=text)


def with_text(selector, text, within="document"):
    found = f"[...{within}.querySelectorAll({selector!r})]"
    return f"{found}.find((element) => element.textContent === {json.dumps(text)})"


def card(title):
    return f"{with_text('h3', title)}.closest('.card')"


def visible_texts(browser, selector, within="document"):
    found = f"[...{within}.querySelectorAll({selector!r})]"
    return browser.run(f"{found}.filter((part) => part.checkVisibility()).map((part) => part.textContent)")


def as_phone(browser):
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    browser.call("Emulation.setDeviceMetricsOverride", **size)


def as_paper(browser):
    """The width of A4 within its margins."""
    browser.resize(718, 1040)
    browser.call("Emulation.setEmulatedMedia", media="print")
