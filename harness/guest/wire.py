"""Messages between host and guest: JSON with a length in front, and now and then a socket passed along."""

from __future__ import annotations

import json
import socket
import struct
from collections.abc import Sequence
from typing import Any

_HEADER = struct.Struct("!Q")


def send(channel: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    body = json.dumps(message).encode()
    header = _HEADER.pack(len(body))
    if descriptors:
        socket.send_fds(channel, [header], descriptors)
        channel.sendall(body)
    else:
        channel.sendall(header + body)


def _read(channel: socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        chunk = channel.recv(min(size - len(data), 1 << 20))
        if not chunk:
            raise EOFError
        data += chunk
    return data


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Raises EOFError when the other side has gone."""
    try:
        start, descriptors, _, _ = socket.recv_fds(channel, _HEADER.size, 1)
        (size,) = _HEADER.unpack(start + _read(channel, _HEADER.size - len(start)))
        return json.loads(_read(channel, size)), descriptors
    except ConnectionError:
        raise EOFError from None
