"""A fixture that fails a test in which anything looks for a host other than the loopback."""

import socket

import pytest


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    look_up, others = socket.getaddrinfo, set()

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            others.add(host)
            raise socket.gaierror(f"Tests do not contact {host}.")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not others
