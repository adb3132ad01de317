import gzip
import os
import socket
import ssl
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import Cancelled, InvalidArguments, NotApproved, ToolError
from arcli.core.questions import Decision
from arcli.tools import web_access
from arcli.tools.fetch_url import WEB_TOOLS
from arcli.tools.web_access import is_public
from arcli.tools.web_download import MAX_DOWNLOAD_BYTES, MAX_PAGE_REDIRECTS
from arcli.tools.web_markdown import html_to_markdown
from arcli.tools.web_page import split_into_pages
from tests.support.tool_bench import ToolBench
from tests.support.web_api import WebApi

HTML = {"Content_Type": "text/html; charset=utf-8"}
# What `--yes` answers.
YES = Decision(True)


class Browser(ToolBench):
    """One conversation's calls of `fetch_url`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.resources = self.context.resources

    def fetch(self, url, **arguments):
        self.running = replace(self.context, resources=self.resources)
        return WEB_TOOLS["fetch_url"].run({"url": url, **arguments}, self.running)


class Dns:
    """Resolves the names that a test gives it to loopback addresses, and no others."""

    def __init__(self):
        self.answers = {}
        self.asked = []
        self._real = socket.getaddrinfo

    def __call__(self, host, port, *arguments, **options):
        if host == "127.0.0.1":
            return self._real(host, port, *arguments, **options)
        self.asked.append(host)
        if not self.answers.get(host):
            raise socket.gaierror("no such name")
        answers = self.answers[host]
        addresses = answers.pop(0) if len(answers) > 1 else answers[0]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (a, port)) for a in addresses.split()]


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    resolver = Dns()
    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    return resolver


@pytest.fixture
def browser(tmp_path):
    return Browser(tmp_path)


@pytest.fixture
def site():
    with WebApi() as running:
        yield running


@pytest.fixture
def public(site, dns, monkeypatch):
    """The site's URL by a name. 127.0.0.1 stands for the internet, and 127.0.0.2 stays private."""
    monkeypatch.setattr(web_access, "is_public", lambda a: a == "127.0.0.1" or is_public(a))
    dns.answers["news.test"] = ["127.0.0.1"]
    return f"http://news.test:{site.server_port}"


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255", "198.18.0.1"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "::127.0.0.1"),
        *("::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_private_addresses(address):
    assert not is_public(address)


def test_a_page_arrives_as_markdown(browser, site):
    page = """<html><head><title>Tides</title><style>p {}</style></head><body>
        <h1>Café</h1><script>track()</script><p>See <a href="../b?x=1">snake_case</a>.</p>
        <img alt="dot" src="data:image/png;base64,AAAA"><ul><li>one</li></ul>
        <table><tr><th>Day</th></tr><tr><td>Monday</td></tr></table></body></html>"""
    site.respond(page, **HTML)
    text = browser.fetch(f"{site.url}/docs/a/").text
    assert text.startswith(f"Title: Tides\n\n# Café\n\nSee [snake_case]({site.url}/docs/b?x=1).")
    assert "- one" in text and "| Monday |" in text
    assert "track" not in text and "AAAA" not in text and "p {}" not in text


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        ("<p>Café</p>".encode("latin-1"), "text/html; charset=iso-8859-1"),
        ('<meta charset="windows-1252"><p>Café</p>'.encode("cp1252"), "Text/HTML"),
        ("<p>Café</p>".encode("utf-8-sig"), "text/html"),
        (("<font>" * 3000 + "Café").encode(), "text/html; charset=utf-8"),
        ("Café".encode("utf-8-sig"), "application/json"),
        ("Café".encode("utf-16"), "text/plain; charset=utf-16"),
        ("Café".encode(), "text/plain; charset=nonsense"),
    ],
    ids=range(7),
)
def test_text_as_servers_really_send_it(browser, site, body, media_type):
    site.respond(body, Content_Type=media_type)
    assert browser.fetch(site.url).text == "Café"


def test_a_long_text_comes_in_pages_from_one_download(browser, site):
    lines = [f"line {number}" for number in range(5000)]
    site.respond("\n".join(lines))
    results = [browser.fetch(site.url, page=number) for number in (1, 2, 3)]
    assert results[0].text.endswith("[Page 1 of 3. For more, use page=2.]")
    assert "\n".join(result.bare for result in results).splitlines() == lines
    assert len(site.received) == 1
    with pytest.raises(InvalidArguments, match="only 3 pages"):
        browser.fetch(site.url, page=4)


@given(st.text("ab\n"), st.integers(1, 9))
def test_pages_lose_nothing(text, size):
    pages = split_into_pages(text, size)
    assert "".join(pages) == text
    assert max(map(len, pages)) <= size


@pytest.mark.parametrize(
    ("body", "media_type"), [(b"\x89PNG\r\n\x1a\n", "image/png"), (b"%PDF-1.7", "application/pdf")]
)
def test_an_image_or_pdf_is_shown_to_the_model(browser, site, body, media_type):
    site.respond(body, Content_Type="application/octet-stream")
    (image,) = browser.fetch(f"{site.url}/files/scan").images
    assert (image.media_type, image.name) == (media_type, "scan")


def test_other_data_and_errors_are_reported(browser, site):
    site.respond(b"PK\3\4\0\0", Content_Type="application/zip")
    with pytest.raises(ToolError, match=r"application/zip.* is not text"):
        browser.fetch(site.url)
    site.respond("<h1>Gone fishing</h1>", 404, **HTML)
    with pytest.raises(ToolError, match=r"answered 404 Not Found\.\n# Gone fishing"):
        browser.fetch(site.url)


@pytest.mark.parametrize(
    "url",
    ["file:///notes.txt", "news.test/a", "http://", "http://a:b@news.test", "http://a.test:99999"],
)
def test_an_unusable_url_asks_nothing(browser, dns, url):
    with pytest.raises(InvalidArguments):
        browser.fetch(url)
    assert not browser.asked and not dns.asked


def test_each_host_is_asked_about_once(browser, site, public, dns):
    browser.decision = YES
    dns.answers["other.test"] = ["127.0.0.1"]
    other = public.replace("news", "other")
    browser.fetch(f"{public}/a")
    site.respond("", 302, Location=f"{other}/c")
    assert browser.fetch(f"{public}/b").text == f"[Redirected to {other}/c]\nok"
    assert [question.detail for question in browser.asked] == [f"{public}/a", f"{other}/c"]
    assert site.received[0].headers["Host"] == public.removeprefix("http://")


def test_a_refused_host_is_not_even_looked_up(browser, site, public, dns):
    browser.decision = Decision(False)
    with pytest.raises(NotApproved):
        browser.fetch(public)
    assert not dns.asked and not site.received


def test_only_a_person_grants_a_private_address_and_for_one_port(browser, site):
    browser.decision = YES
    with pytest.raises(NotApproved, match="only a person"):
        browser.fetch(site.url)
    assert not site.received
    browser.decision = Decision(True, in_person=True)
    browser.fetch(site.url)
    browser.decision = YES
    with WebApi() as other:
        site.respond("", 302, Location=other.url)
        with pytest.raises(NotApproved):
            browser.fetch(site.url)
    assert len(site.received) == 2 and not other.received


@pytest.mark.parametrize("addresses", ["127.0.0.2", "127.0.0.1 127.0.0.2"])
def test_a_redirect_to_a_private_name_needs_a_person(browser, site, public, dns, addresses):
    browser.decision = YES
    dns.answers["inner.test"] = [addresses]
    site.respond("", 307, Location=public.replace("news", "inner"))
    with pytest.raises(NotApproved, match="only a person"):
        browser.fetch(public)
    assert "private network (127.0.0.2)" in browser.asked[-1].title
    assert len(site.received) == 1


def test_the_address_that_was_checked_is_the_one_used(browser, site, public, dns):
    browser.decision = YES
    dns.answers["news.test"] = ["127.0.0.1", "127.0.0.2"]
    assert browser.fetch(public).text == "ok"
    assert dns.asked == ["news.test"]
    with pytest.raises(NotApproved, match="only a person"):
        browser.fetch(public)


def test_the_certificate_is_checked_against_the_name(browser, dns, tmp_path):
    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("news.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    dns.answers = {"news.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}
    with WebApi(tls) as site:
        assert browser.fetch(f"https://news.test:{site.server_port}").text == "ok"
        with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
            browser.fetch(f"https://other.test:{site.server_port}")


def test_a_proxy_is_used_for_a_name_that_only_it_knows(browser, site):
    os.environ["HTTP_PROXY"] = site.url
    assert browser.fetch("http://far.test/a").text == "ok"
    assert site.received[0].target == "http://far.test/a"


def test_the_proxy_is_the_projects_own(browser, site):
    context = replace(browser.context, env={"HTTP_PROXY": site.url})
    assert WEB_TOOLS["fetch_url"].run({"url": "http://far.test/a"}, context).text == "ok"
    assert site.received[0].target == "http://far.test/a"


def test_redirects_are_bounded_and_stay_on_the_web(browser, site):
    for _ in range(MAX_PAGE_REDIRECTS + 1):
        site.respond("", 302, Location="/again")
    with pytest.raises(ToolError, match="more than 10 times"):
        browser.fetch(site.url)
    site.respond("", 302, Location="file:///notes.txt")
    with pytest.raises(ToolError, match="must start with https"):
        browser.fetch(site.url)


def test_size_is_bounded_after_decompression(browser, site):
    site.respond(gzip.compress(b"a" * (MAX_DOWNLOAD_BYTES + 1)), Content_Encoding="gzip")
    with pytest.raises(ToolError, match="larger than 10 MiB"):
        browser.fetch(site.url)


@pytest.mark.parametrize("ending", [ToolError, Cancelled])
def test_a_time_out_or_cancelling_closes_the_connection(browser, ending):
    closed = threading.Event()

    def stall(listener):
        connection, _ = listener.accept()
        with connection:
            connection.recv(4096)
            if ending is Cancelled:
                browser.running.run.cancel()
            if not connection.recv(4096):
                closed.set()

    if ending is ToolError:
        browser.timeout = 2
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=stall, args=(listener,), daemon=True).start()
        with pytest.raises(ending):
            browser.fetch(f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert closed.wait(20)


def test_a_conversion_that_nobody_waits_for_stops():
    stop = threading.Event()
    stop.set()
    with pytest.raises(Cancelled):
        html_to_markdown(b"<p>a</p>", "http://news.test", None, stop)


def test_offering_the_tools_imports_no_heavy_library():
    code = (
        "import sys, arcli.tools.fetch_url, arcli.tools.ask_user;"
        "print(*{'httpx2', 'bs4', 'markdownify'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
