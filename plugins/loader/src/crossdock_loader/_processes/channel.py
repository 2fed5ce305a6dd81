"""Small messages, and descriptors, between a worker and its parent."""

from __future__ import annotations

import contextlib
import pickle
import select
import socket
import struct
from typing import Any

_LENGTH = struct.Struct("=Q")
_FLAGS = getattr(socket, "MSG_NOSIGNAL", 0)  # a script may have made SIGPIPE fatal


class Channel:
    def __init__(self, end: socket.socket) -> None:
        end.settimeout(None)
        end.set_inheritable(False)
        self._socket = end
        self._poll = select.poll()
        self._poll.register(end, select.POLLIN)

    def send(self, message: Any, descriptor: int | None = None) -> None:
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        data = _LENGTH.pack(len(body)) + body
        if descriptor is not None:
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor)
            data = data[self._socket.sendmsg([data], [rights], _FLAGS) :]
        if data:
            self._socket.sendall(data, _FLAGS)

    def is_readable(self, seconds: float) -> bool:
        return bool(self._poll.poll(seconds * 1000))

    def receive(self) -> tuple[Any, list[int]]:
        """A message and the descriptors that came with it. EOFError if the other side has gone."""
        start, descriptors, _, _ = socket.recv_fds(self._socket, _LENGTH.size, 1)
        (length,) = _LENGTH.unpack(start + self._read(_LENGTH.size - len(start)))
        return pickle.loads(self._read(length)), descriptors

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (piece := self._socket.recv(count - len(data), socket.MSG_WAITALL)):
                raise EOFError
            data += piece
        return data

    def hang_up(self) -> None:
        """Unlike closing, this reaches the other side even if a forked child shares this end."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()
