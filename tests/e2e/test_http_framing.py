"""The ways in which real clients and proxies put a request on the wire."""

import json
import socket
from http.client import HTTPResponse

import httpx2
import pytest

from tests.support.daemon import KEY

POST = f"POST /v1/sessions/s/messages HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n".encode()
BODY = b'{"text": "Hello"}'
LENGTH = b"Content-Length: %d\r\n\r\n" % len(BODY)


@pytest.fixture
def connect(daemon):
    return lambda: socket.create_connection(("127.0.0.1", httpx2.URL(daemon.url).port), timeout=20)


def status_of(connection, method=None):
    response = HTTPResponse(connection, method=method)
    response.begin()
    response.read()
    return response.status


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(4096), b""))


def test_one_connection_takes_each_kind_of_request_in_turn(connect, daemon):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    chunks = b"Transfer-Encoding: chunked\r\n\r\n2\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (
        BODY[:2],
        len(BODY) - 2,
        BODY[2:],
    )
    with connect() as connection:
        for request in (POST + LENGTH + BODY, POST + chunks, POST + offer + LENGTH + BODY):
            connection.sendall(request)
            assert status_of(connection) == 202
        connection.sendall(POST + b"Expect: 100-continue\r\n" + LENGTH)
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert status_of(connection) == 202
        connection.sendall(POST.replace(KEY.encode(), b"wrong") + LENGTH + BODY)
        assert status_of(connection) == 401
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\nGET /readyz HTTP/1.1\r\nConnection: close\r\n\r\n")
        both = until_closed(connection)
    assert both.count(b"200 OK") == 2 and both.count(b"{") == 1 and both.endswith(b'{"status":"ready"}')


def test_a_stream_to_an_http_1_0_proxy_is_not_chunked(connect, model):
    model.always_answer()
    body = b'{"model": "default", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}'
    with connect() as connection:
        head = POST.replace(b"sessions/s/messages HTTP/1.1", b"chat/completions HTTP/1.0")
        connection.sendall(head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        response = until_closed(connection)
    assert b"\r\n\r\ndata: " in response and response.endswith(b"data: [DONE]\n\n")


def test_an_http_1_0_proxy_can_tell_a_dead_node_from_a_finished_stream(connect, daemon, model):
    body = b'{"model": "default", "stream": true, "messages": [{"role": "user", "content": "Hi"}]}'
    with connect() as connection:
        head = POST.replace(b"sessions/s/messages HTTP/1.1", b"chat/completions HTTP/1.0")
        connection.sendall(head + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        model.next().say("Half")
        assert connection.recv(65536).startswith(b"HTTP/1.1 200")
        daemon.kill()
        with pytest.raises(ConnectionResetError):
            until_closed(connection)


def test_a_request_that_awaits_permission_is_refused_at_once(connect):
    expect = b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n"
    for request, status in [
        (POST + expect % 2**30, b"413"),
        (POST.replace(KEY.encode(), b"wrong") + expect % 10, b"401"),
    ]:
        with connect() as connection:
            connection.sendall(request)
            assert until_closed(connection).startswith(b"HTTP/1.1 " + status)


def test_a_half_closed_client_is_answered_and_a_closed_one_stops_its_turn(connect, model):
    head = POST.replace(b"sessions/s/messages", b"chat/completions")
    for stream in (False, True):
        body = json.dumps(
            {"model": "default", "stream": stream, "messages": [{"role": "user", "content": "Hi"}]}
        )
        request = head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body.encode())
        with connect() as connection:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1, socket.MSG_PEEK)
            model.next().answer("Whole.")
            response = HTTPResponse(connection)
            response.begin()
            assert response.status == 200 and b"Whole." in response.read()
        with connect() as connection:
            connection.sendall(request)
            call = model.next()
        call.wait_until_abandoned()


def test_a_target_may_be_a_whole_url(connect):
    with connect() as connection:
        connection.sendall(b"GET http://gateway/healthz HTTP/1.0\r\n\r\n")
        assert until_closed(connection).startswith(b"HTTP/1.1 200")


def test_what_is_not_a_request_is_refused_with_its_cause(connect, daemon):
    for request, cause in [
        (b"\x16\x03\x01 a TLS hello", b"not HTTP/1.1"),
        (POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", b"not HTTP/1.1"),
        (POST + b"Cookie: " + b"x" * 70_000, b"larger than 64 KiB"),
        (POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", b"not HTTP/1.1"),
    ]:
        with connect() as connection:
            connection.sendall(request)
            response = until_closed(connection)
        assert response.startswith(b"HTTP/1.1 400") and cause in response
    assert daemon.http.get("/v1/sessions").json()["sessions"] == []
