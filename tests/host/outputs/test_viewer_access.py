"""The console is closed to anyone without its token, and to other origins."""

import hashlib
import json
import socket
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from steadypose import InputError
from steadypose.outputs.viewer.certificate import tls_context
from steadypose.outputs.viewer.feed import PageFeed
from steadypose.outputs.viewer.window import Window
from steadypose.simulation import Simulation, crowd, play, ring_rig
from tests.host.pages import ANY_PORT, assert_fits

RIG = ring_rig().renamed({"cam1": "secret"})


class Obedient(PageFeed):
    orders = ()

    def obey(self, order):
        self.orders += (order.ask,)


def ask(url, request, context=None, **headers):
    """The answer, or the status with which it is refused."""
    address = urlsplit(url)
    connection = (
        HTTPSConnection(address.netloc, context=context) if context else HTTPConnection(address.netloc)
    )
    with closing(connection):
        connection.request("POST", f"/ask?{address.query}", json.dumps(request), headers)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else response.status


def trusting(certificate):
    context = ssl.create_default_context(cafile=certificate)
    context.check_hostname = False
    return context


@pytest.fixture
def window():
    with Window("127.0.0.1:0") as window:
        window.feed = Obedient(RIG)
        yield window


def test_without_the_token_nothing_is_shown_or_changed(window, page, tmp_path):
    bare, token = window.url.split("token=")
    for wrong in ("", "token=", f"token={token[:-1]}", f"token={token}0", "token=%C3%A9"):
        assert page.goto(bare + wrong).status == 403
        assert "secret" not in page.content()
        expect(page.get_by_text("That token is not the right one")).to_be_visible(visible=bool(wrong))
        assert ask(bare + wrong, {"ask": "stop"}) == 403
    assert not window.feed.orders
    assert_fits(page, tmp_path / "locked")
    page.get_by_label("Token").fill(f" {token} ")
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#tiles")).to_contain_text("secret")
    assert not page.context.cookies()


def test_other_origins_are_refused_even_with_the_token(window):
    own = window.url.partition("/?")[0]
    for origin in ("https://elsewhere.invalid", "null", "http://127.0.0.1:1", f"{own}.invalid"):
        assert ask(window.url, {"ask": "stop"}, origin=origin) == 403
    assert not window.feed.orders
    assert ask(window.url, {"ask": "stop"}, origin=own) == "{}"
    assert window.feed.orders == ("stop",)


def test_a_request_that_makes_no_sense_is_refused(window, caplog):
    for nonsense in (3, {"ask": "explode"}, {"ask": "look", "tiles": ["a"] * 999}):
        assert ask(window.url, nonsense) == 400
    assert "secret" in ask(window.url, {"ask": "look", "tiles": ["none"], "picture": "none"})
    assert not caplog.records


def test_off_loopback_it_speaks_only_tls(monkeypatch, tmp_path, page, capsys):
    monkeypatch.setenv("STEADYPOSE_CACHE", str(tmp_path))
    with Window("0.0.0.0:0", RIG) as window:
        assert window.url.startswith(f"https://{socket.gethostname()}:")
        address = "127.0.0.1", urlsplit(window.url).port
        url = window.url.replace(socket.gethostname(), address[0], 1)
        page.goto(url)
        expect(page.locator("#tiles")).to_contain_text("secret")
        with pytest.raises((HTTPException, ConnectionError)):
            ask(url, {"ask": "look"})
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(address))).digest()
    assert digest.hex(":") in capsys.readouterr().err
    (kept,) = tmp_path.glob("*.pem")
    assert not kept.stat().st_mode & 0o077
    with Window("127.0.0.1:0", RIG, kept) as window:
        assert "secret" in ask(window.url, {"ask": "look"}, trusting(kept))
    kept.write_text("no key")
    with pytest.raises(InputError, match="PEM"):
        tls_context(kept)


def test_tokens_differ_unless_one_is_set_and_a_taken_port_gives_way(window, monkeypatch):
    first = urlsplit(window.url)
    with Window(first.netloc) as other:
        assert urlsplit(other.url).port > first.port
        assert urlsplit(other.url).query != first.query
    monkeypatch.setenv("STEADYPOSE_VIEW_TOKEN", "a token & more than twenty characters")
    with Window("127.0.0.1:0") as other:
        assert "first" in ask(other.url, {"ask": "look"})
        assert other.url.endswith("twenty%20characters")
    monkeypatch.setenv("STEADYPOSE_VIEW_TOKEN", "short")
    with pytest.raises(InputError, match="20 characters"):
        Window("127.0.0.1:0")


def test_a_page_that_asks_and_never_reads_slows_nothing_and_the_terminal_stays_quiet(start_host):
    host = start_host(RIG, "--view", *ANY_PORT, stderr=subprocess.PIPE)
    address, look = urlsplit(host.viewer), json.dumps({"ask": "look", "tiles": list(RIG)})
    assert ask(host.viewer + "0", {"ask": "stop"}) == 403
    with pytest.raises(ssl.SSLError):
        ask(host.viewer, {"ask": "look"}, ssl.create_default_context())
    head = f"POST /ask?{address.query} HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(look)}"
    with socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(f"{head}\r\n\r\n{look}".encode() * 300)
        play(Simulation(RIG, crowd(8, 30)), host.address, 10, live=False)
        assert len(host.stop()) == 300
    routine = "connected at", "lost at", "frames with people are not sound"
    assert [it for it in host.process.stderr if not any(words in it for words in routine)] == []
