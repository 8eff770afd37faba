"""Stands in for a language model, on loopback. It answers as a chat API does, and notes each request."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ModelServer(ThreadingHTTPServer):
    """It says `fix` of a prompt whose last line has that word. `most` is how many it has served at once.

    The first requests wait until `crowd` of them are there. Those after the first `stalls_after` wait for
    `go_on`.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.prompts = []
        self.most = 0
        self.crowd = 0
        self.seconds = 0.0
        self.stalls_after = None
        self.go_on = threading.Event()
        self._serving = 0
        self._changed = threading.Condition()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client may have been killed."""

    def asked(self):
        """The prompts since the last look."""
        with self._changed:
            prompts = self.prompts
            self.prompts = []
        return prompts

    def answer(self, prompt):
        with self._changed:
            self.prompts.append(prompt)
            stalls = self.stalls_after is not None and len(self.prompts) > self.stalls_after
            self._serving += 1
            self.most = max(self.most, self._serving)
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self.most >= self.crowd, 20):
                self.crowd = 0
        if stalls:
            self.go_on.wait(60)
        time.sleep(self.seconds)
        with self._changed:
            self._serving -= 1
        return "fix" if "fix" in prompt.splitlines()[-1].lower() else "other"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(request["messages"][-1]["content"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": answer}}]}).encode())

    def log_message(self, *_):
        pass
