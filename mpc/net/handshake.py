"""The first message on every connection: what the sender takes the job to be."""

import json
import reprlib
import socket
import struct
from collections.abc import Mapping
from time import monotonic
from typing import Any

from mpc.errors import InputError, PeerError

# It has "version", "processes" and "terms". A process that serves many sessions says that it is "standing", and
# tells them apart by "session", a token that the first process draws.
Hello = Mapping[str, Any]
HELLO_LIMIT = 1 << 20

# A hello is this header and a JSON object. The two stay as they are, so that any versions can be told apart.
_HEADER = struct.Struct("<6sI")
_MAGIC = b"ssxgb\n"
_SHOWN = 80

_brief = reprlib.Repr()
_brief.maxstring = _SHOWN


def encode_hello(fields: Hello) -> bytes:
    body = json.dumps(fields).encode()
    if len(body) > HELLO_LIMIT:
        raise InputError(f"the job's description takes {len(body)} bytes, and the limit is {HELLO_LIMIT}")
    return _HEADER.pack(_MAGIC, len(body)) + body


def read_hello(connection: socket.socket, peer: str, seconds: float) -> Hello:
    """Raises PeerError if the hello is malformed, and another OSError if it does not arrive in time."""
    deadline = monotonic() + seconds
    magic, size = _HEADER.unpack(_read(connection, _HEADER.size, deadline))
    try:
        if magic == _MAGIC and size <= HELLO_LIMIT:
            hello = json.loads(_read(connection, size, deadline))
            if isinstance(hello, dict) and {"version", "processes", "terms"} <= hello.keys():
                return hello
    except ValueError, RecursionError:
        pass
    raise PeerError(peer, "sent a malformed handshake")


def _read(connection: socket.socket, size: int, deadline: float) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if (left := deadline - monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(left)
        if not (part := connection.recv(size - len(data))):
            raise ConnectionResetError
        data += part
    return data


def compare_hellos(ours: Hello, theirs: Hello, peer: str) -> None:
    """Raise PeerError, naming the first field that differs. A term that either side omits is not compared."""
    _compare("ssxgb version", ours["version"], theirs["version"], peer)
    _compare("", json.loads(json.dumps(ours["terms"])), theirs["terms"], peer)
    if ours["processes"] and theirs["processes"]:  # a standing process learns them from its caller
        _compare("parties", ours["processes"], theirs["processes"], peer)  # last, as they follow from the terms


def _compare(path: str, ours: Any, theirs: Any, peer: str) -> None:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours:
            if key in theirs:
                _compare(f"{path}.{key}" if path else key, ours[key], theirs[key], peer)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            _compare(f"{path}[{index}]", pair[0], pair[1], peer)
    elif ours != theirs and (ours == ours or theirs == theirs):  # NaN agrees with NaN
        raise PeerError(peer, f"differs in {path or 'the job'}: {_show(theirs)} there, {_show(ours)} here")


def _show(value: Any) -> str:
    """Short and printable, whatever a peer put in it."""
    text = _brief.repr(value)
    return text if len(text) <= _SHOWN else text[: _SHOWN - 3] + "..."
