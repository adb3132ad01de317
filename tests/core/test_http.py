import os
import select
import socket
import socketserver
import ssl
import threading

import httpx2
import pytest
import trustme

from arcli.core.errors import SetupError
from arcli.core.http import http_client, proxy_for, shown_url
from tests.support.model_server import ModelServer


@pytest.fixture
def secure_server(tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ModelServer(context) as server:
        server.script("Hello")
        yield server, str(tmp_path / "ca.pem")


def test_https_goes_through_a_tunnel(secure_server):
    server, ca_file = secure_server
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).split()[:2])
            with socket.create_connection(server.server_address) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: upstream, upstream: self.request}
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        os.environ["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.server_address[1]}"
        with http_client(ca_file=ca_file) as client:
            assert "Hello" in client.post(server.url, json={}).text
    assert asked == [[b"CONNECT", f"127.0.0.1:{server.server_port}".encode()]]


def test_a_client_for_plain_http_trusts_no_certificate(secure_server):
    server, ca_file = secure_server
    with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        http_client(ca_file=ca_file, tls=False).post(server.url, json={})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"ca_file": "missing.pem"}, "Cannot load certificates from missing.pem"),
        ({"ca_file": __file__}, "Set ca_file to a file of PEM certificates"),
        ({"cert_file": __file__}, "Cannot load the client certificate"),
        ({"key_file": "key.pem"}, "without cert_file"),
    ],
)
def test_unusable_certificates(settings, words):
    with pytest.raises(SetupError, match=words):
        http_client(**settings)


def test_an_unusable_proxy_is_reported_without_its_password():
    os.environ["HTTP_PROXY"] = "gopher://me:hunter2@127.0.0.1"
    with pytest.raises(SetupError, match="HTTP_PROXY") as caught:
        http_client(tls=False)
    assert "hunter2" not in str(caught.value)


def test_a_shown_address_has_no_secrets():
    assert shown_url("https://me:pw@host.test:8/v1?key=k") == "https://host.test:8/v1"
    assert shown_url("http://me:pw@[HOST]:PORT/a?mail=a@b#c") == "http://[HOST]:PORT/a"
    assert shown_url("me:pw@host") == "host"


def test_proxies_and_authorities_come_from_the_given_variables(secure_server):
    server, ca_file = secure_server
    os.environ["HTTPS_PROXY"] = "http://127.0.0.1:1"
    assert "Hello" in http_client(env={"SSL_CERT_FILE": ca_file}).post(server.url, json={}).text
    os.environ["SSL_CERT_FILE"] = ca_file
    with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        http_client(env={}).post(server.url, json={})


@pytest.mark.parametrize(
    ("exempt", "url", "is_direct"),
    [
        ("a.test, b.test", "http://www.b.test/", True),
        ("b.test", "http://web.test/", False),
        (".b.test", "http://b.test/", False),
        ("*.b.test", "http://a.B.test/", True),
        ("b.test:8080", "http://b.test/", False),
        ("b.test:443", "https://b.test/", True),
        ("https://b.test", "http://b.test/", False),
        ("10.0.0.0/8", "http://10.1.2.3:8000/", True),
        ("::1", "http://[::1]:8000/", True),
        ("[::1]:8000", "http://[::1]:8000/", True),
        ("a.test,*", "http://b.test/", True),
    ],
)
def test_no_proxy(exempt, url, is_direct):
    proxy = proxy_for(url, {"ALL_PROXY": "me:pw@proxy.test:1", "no_proxy": exempt})
    assert proxy == (None if is_direct else "http://proxy.test:1")
