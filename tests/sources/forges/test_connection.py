import os
import select
import socket
import ssl
import subprocess
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from repomine.errors import UsageError
from repomine.sources.forges.connection import proxy_for
from repomine.sources.forges.searches import github
from repomine.sources.source import SearchPage, Wait
from tests.sources.hosts import Host, Project


@pytest.fixture
def host(monkeypatch):
    """Not started yet, and without the proxies of whoever runs the tests."""
    host = Host([Project("team/a")])
    for name, value in host.environ.items():
        monkeypatch.setenv(name, value)
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return host


class Socks(StreamRequestHandler):
    """SOCKS 5 without authentication, to ports of this machine."""

    def handle(self):
        _version, method_count = self.rfile.read(2)
        self.rfile.read(method_count)
        self.wfile.write(self.server.greeting)
        request = self.rfile.read(10)
        if not request:
            return
        port = int.from_bytes(request[-2:])
        self.server.ports.append(port)
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.wfile.write(b"\5\0\0\1" + bytes(6))  # Granted.
            self.relay({far: self.connection, self.connection: far})

    def relay(self, other_end):
        while True:
            readable, _, _ = select.select(list(other_end), [], [], 20)
            data = readable[0].recv(65536) if readable else b""
            if not data:
                return
            other_end[readable[0]].sendall(data)


@pytest.mark.parametrize(
    ("greeting", "first", "requests"), [(b"\5\0", SearchPage, 1), (b"HTTP/1.1 400", Wait, 0)]
)
def test_a_search_through_a_socks_proxy(host, monkeypatch, greeting, first, requests):
    with host, ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.daemon_threads = True
        proxy.ports = []
        proxy.greeting = greeting
        _, port = proxy.server_address
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1]")
        assert isinstance(next(github("team").pages()), first)
    assert len(proxy.ports) == len(host.requests) == requests


@pytest.mark.parametrize(
    ("url", "direct"),
    [
        ("https://[fd00::7]:8443", True),
        ("https://[fe80::7]", False),
        ("http://10.1.2.3", True),
        ("http://11.1.2.3", False),
        ("https://git.corp.example", True),
        ("https://notcorp.example", False),
    ],
)
def test_no_proxy_takes_names_and_ranges(host, monkeypatch, url, direct):
    with host:
        monkeypatch.setenv("ALL_PROXY", "127.0.0.1:3128")
        monkeypatch.setenv("NO_PROXY", "fd00::/8, 10.0.0.0/8,.corp.example")
        assert proxy_for(url) == (None if direct else "http://127.0.0.1:3128")


@pytest.mark.parametrize("proxy", ["socks4://ann:hush@127.0.0.1:1", "http://ann:hush/x@127.0.0.1:1"])
def test_a_proxy_that_cannot_be_used_is_named_but_not_shown(host, monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    with host, pytest.raises(UsageError, match="ALL_PROXY") as error:
        next(github("team").pages())
    assert "hush" not in str(error.value)


def test_a_certificate_must_be_among_the_systems(host, monkeypatch, tmp_path):
    key = tmp_path / "key"
    certificate = tmp_path / "certificate"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    host.use_tls(context)
    monkeypatch.setenv("GITHUB_API_URL", host.url.replace("http", "https") + "/api/v3")
    with host:
        assert "CERTIFICATE_VERIFY_FAILED" in next(github("team").pages()).reason
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(next(github("team").pages()).sources) == 1
