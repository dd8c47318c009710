"""Clients of a test's own server that send a request, and then neither read nor hang up."""

import socket


def send(server, token, method, path, *headers):
    """Returns the socket. Closing it abandons the request."""
    client = socket.socket()
    # Small, so that a download stalls soon.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", server.port))
    lines = [
        f"{method} /api/v1/{path} HTTP/1.1",
        "Host: 127.0.0.1",
        f"Authorization: Bearer {token}",
        *headers,
    ]
    client.sendall("\r\n".join([*lines, "\r\n"]).encode())
    return client


def stalled_download(server, token, path, *headers):
    client = send(server, token, "GET", path, *headers)
    assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    return client
