"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import json
import os
import select
import subprocess

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--hide-scrollbars", "--remote-debugging-pipe"),
)
DRAWN = """new Promise((done) => {
    const look = () => ("drawn" in (document.body?.dataset ?? {}) ? done() : setTimeout(look, 20));
    look();
})"""


class Browser:
    def __init__(self, program, profile):
        root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [program, *FLAGS, *root, f"--user-data-dir={profile}", "about:blank"]
        # Chromium listens on descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.events = []
        self._received = b""
        self._number = 0
        self._session = {}
        self._url = "about:blank"
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(20)
        finally:
            self._process.kill()
            self._process.stdout.close()

    def call(self, method, **params):
        self._number += 1
        message = {"id": self._number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        answer = self._next()
        while answer.get("id") != self._number:
            answer = self._next()
        assert "error" not in answer, answer
        return answer["result"]

    def _next(self):
        while b"\0" not in self._received:
            assert select.select([self._process.stdout], [], [], 120)[0], f"no answer; {self.problems()}"
            data = self._process.stdout.read(2**20)
            assert data, "Chromium has ended"
            self._received += data
        message, _, self._received = self._received.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def wait(self, method, **wanted):
        while not any(wanted.items() <= params.items() for params in self.heard(method)):
            self._next()

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path, fragment=""):
        self.events.clear()
        self._url = path.absolute().as_uri()
        self.call("Page.navigate", url=self._url + fragment)
        self.wait("Page.loadEventFired")
        self.run(DRAWN)

    def run(self, code):
        answer = self.call(
            "Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True, userGesture=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def problems(self):
        """Script errors, refused content, and requests for anything but the page itself."""
        urls = [sent["request"]["url"] for sent in self.heard("Network.requestWillBeSent")]
        return [
            *self.heard("Runtime.exceptionThrown"),
            *(log for log in self.heard("Log.entryAdded") if log["entry"]["level"] == "error"),
            *(url for url in urls if url != self._url and not url.startswith(("data:", "blob:"))),
        ]
