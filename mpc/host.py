"""The simulation's processes: a host that imports the kernels once, and the workers that it forks.

A launcher can start the host before its own imports, so this module imports NumPy only when it needs it.
Pickles travel only between a launcher and its own descendants, over socket pairs that nobody else holds.
"""

import atexit
import fcntl
import gc
import importlib
import io
import os
import pickle
import pkgutil
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory
from types import FunctionType, ModuleType
from typing import Any, NoReturn

import cloudpickle

_COUNT = struct.Struct("<Q")
_MOST_SOCKETS = 16
_BOOT = "import sys; sys.path[:] = sys.argv[3:]; from mpc.host import run_host; run_host(*sys.argv[1:3])"

Import = str | Callable[[], object]  # a module's name, or a function that imports some


class Query(tuple):
    """An event whose report waits for what the listener returns, and returns that."""


class Channel:
    """Python objects and open sockets between two processes. Arrays are sent from where they lie."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        self.connection = connection
        self._sending = threading.Lock()  # a party may report from several threads

    def fileno(self) -> int:
        return self.connection.fileno()

    def send(self, value: Any, sockets: Collection[socket.socket] = ()) -> None:
        """With sockets, wait until the other side has them: macOS can lose one that its sender closes sooner."""
        buffers: list[pickle.PickleBuffer] = []
        stream = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        parts = [memoryview(stream), *(buffer.raw() for buffer in buffers)]
        with self._sending:
            socket.send_fds(self.connection, [_COUNT.pack(len(parts))], [each.fileno() for each in sockets])
            for part in parts:
                self.connection.sendall(_COUNT.pack(len(part)))
                if len(part):
                    self.connection.sendall(part)
            if sockets:
                self.connection.recv(1)

    def receive(self) -> tuple[Any, list[socket.socket]]:
        """The next object, and the sockets sent with it. Raises EOFError if the other process is gone."""
        try:
            count, descriptors, _, _ = socket.recv_fds(self.connection, _COUNT.size, _MOST_SOCKETS)
            if not count:
                raise EOFError
            parts = [self._read(*_COUNT.unpack(self._read(_COUNT.size))) for _ in range(*_COUNT.unpack(count))]
            if descriptors:
                self.connection.sendall(b"\0")
        except ConnectionError:
            raise EOFError from None
        return pickle.loads(parts[0], buffers=parts[1:]), [socket.socket(fileno=each) for each in descriptors]

    def _read(self, size: int) -> memoryview:
        import numpy as np

        data, filled = np.empty(size, np.uint8).data, 0
        while filled < size:
            count = self.connection.recv_into(data[filled:])
            if not count:
                raise EOFError
            filled += count
        return data


def modules_of(function: Callable[..., Any]) -> set[str]:
    """The modules that a process imports when it unpickles `function`."""
    found = set()

    class Recorder(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, ModuleType):
                found.add(item.__name__)
            elif isinstance(item, FunctionType | type):
                found.add(item.__module__)
            return super().reducer_override(item)

    Recorder(io.BytesIO(), protocol=5, buffer_callback=lambda buffer: None).dump(function)
    return found & sys.modules.keys() - {"__main__"}


class Host:
    """The launcher's handle on one host and its workers, which together form a process group."""

    def __init__(self, first: str = "") -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(theirs.fileno()), first, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C reaches the launcher alone, which then stops the rest
            )
        self._channel = Channel(ours)
        self._modules: set[Import] = set()
        self._workers: dict[str, Channel] = {}
        _hosts.add(self)

    def workers(self, names: Sequence[str], modules: Set[Import]) -> dict[str, Channel]:
        """A worker for each name, with `modules` imported. A worker serves one name all its life.

        Given a task by `assign`, it answers with any number of `("report", event)`, and then with
        `("result", value)` or `("error", (exception, traceback text))`.
        """
        wanted = self._workers.keys() | names
        if modules - self._modules or len(wanted) > len(names) + 1 or readable(self._workers.values(), 0):
            self.dismiss()
            self._ask(("import", (_place(), sorted(modules, key=str))))
            self._modules |= modules
        for name in names:
            if name not in self._workers:
                ours, theirs = socket.socketpair()
                self._workers[name] = Channel(ours)
                with theirs:
                    self._ask(("fork", name), [theirs])
        return {name: self._workers[name] for name in names}

    def dismiss(self) -> dict[str, int]:
        """Kill the workers, and return their exit codes: negative for a signal."""
        codes = self._ask(("dismiss", None))
        while self._workers:
            self._workers.popitem()[1].connection.close()
        return codes

    def _ask(self, request: tuple[str, Any], sockets: Sequence[socket.socket] = ()) -> Any:
        try:
            self._channel.send(request, sockets)
            return self._channel.receive()[0]
        except BaseException as error:
            self.close()  # its answer would be taken for the next request's
            if isinstance(error, EOFError | ConnectionError):
                raise ChildProcessError("the process that starts the parties has died") from None
            raise

    def is_alive(self) -> bool:
        return self in _hosts and not readable([self._channel], 0)

    def close(self) -> None:
        if self in _hosts:
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self.disown()

    def disown(self) -> None:
        """Let go of the processes without stopping them, as a fork of the launcher must."""
        _hosts.discard(self)
        for channel in (self._channel, *self._workers.values()):
            channel.connection.close()
        assert self._process.stdin is not None
        self._process.stdin.close()
        self._process.poll()


_hosts: set[Host] = set()
_idle: list[Host] = []


def start_host(first: str) -> None:
    """Start a host, if there is none. While the caller goes on, it calls `first`, a "module:name" that imports."""
    if not _hosts:
        _idle.append(Host(first))


@contextmanager
def borrow_host() -> Iterator[Host]:
    """A host for this thread alone. If the block raises, its workers are killed."""
    try:
        host = _idle.pop()
    except IndexError:
        host = Host()
    if not host.is_alive():
        host.close()
        host = Host()
    try:
        yield host
    except BaseException:
        if host.is_alive():
            host.dismiss()
        else:
            host.close()
        raise
    finally:
        _idle.append(host)


@atexit.register
def _close_hosts() -> None:
    for host in list(_hosts):
        host.close()


def _disown_hosts() -> None:
    for host in list(_hosts):
        host.disown()


os.register_at_fork(after_in_child=_disown_hosts)


def readable(channels: Iterable[Channel], seconds: float | None) -> list[Channel]:
    """The channels that have a message or have closed, waiting up to `seconds` for one."""
    by_descriptor = {channel.fileno(): channel for channel in channels}
    poll = select.poll()
    for descriptor in by_descriptor:
        poll.register(descriptor, select.POLLIN)
    return [by_descriptor[each] for each, _ in poll.poll(None if seconds is None else 1000 * seconds)]


def assign(worker: Channel, task: Callable[..., Any], sockets: Collection[socket.socket]) -> None:
    """Have a worker call `task(sockets, report)`. If it is dead, the next read of its channel says so."""
    with suppress(ConnectionError):
        worker.send(_place())
        worker.send(task, sockets)


def _place() -> tuple[list[str], str | None]:
    """Where this process looks for modules and files. Its working directory may have been deleted."""
    try:
        return sys.path, os.getcwd()
    except FileNotFoundError:
        return sys.path, None


def _move_to(path: list[str], folder: str | None) -> None:
    sys.path[:] = path
    if folder is None:  # likewise, so that a relative path names nothing here either
        with TemporaryDirectory() as doomed:
            os.chdir(doomed)
    else:
        os.chdir(folder)
    importlib.invalidate_caches()


def run_host(descriptor: str, first: str) -> NoReturn:
    """Serve a launcher until it is gone. The host only imports, so no thread is at work when it forks."""
    from mpc.kernels.allocator import keep_freed_memory

    channel = Channel(socket.socket(fileno=int(descriptor)))
    _die_with_launcher()
    keep_freed_memory()
    if first:
        _import([lambda: pkgutil.resolve_name(first)()])
    children: dict[str, int] = {}
    while True:
        try:
            (verb, argument), sockets = channel.receive()
            channel.send(_obey(verb, argument, sockets, children, channel))
        except EOFError, ConnectionError:
            _kill_group()


def _obey(verb: str, argument: Any, sockets: list[socket.socket], children: dict[str, int], own: Channel) -> Any:
    if verb == "import":
        where, modules = argument
        _move_to(*where)
        _import(modules)
    elif verb == "fork":
        children[argument] = os.fork()
        if children[argument] == 0:
            own.connection.close()
            _run_worker(Channel(sockets[0]))
        sockets[0].close()
    else:
        for pid in children.values():
            os.kill(pid, signal.SIGKILL)
        return {name: os.waitstatus_to_exitcode(os.waitpid(children.pop(name), 0)[1]) for name in [*children]}
    return None


def _import(modules: Iterable[Import]) -> None:
    gc.disable()  # imports make many objects, and little garbage
    for module in modules:
        with suppress(Exception):  # a worker that needs it fails again, and reports that
            importlib.import_module(module) if isinstance(module, str) else module()
    gc.freeze()  # so that no worker's collector walks, and thereby copies, what was imported
    gc.enable()


def _die_with_launcher() -> None:
    """Standard input is a silent pipe from the launcher. Its closing signals us, even in an import."""
    signal.signal(signal.SIGIO, _kill_group)
    fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpgrp())
    if sys.platform == "linux":  # a handler in Python waits for a blocking call that begins as the signal comes
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:
        _kill_group()


def _kill_group(*_: Any) -> None:
    os.killpg(0, signal.SIGKILL)


def _run_worker(channel: Channel) -> NoReturn:
    try:
        while True:
            _run_task(channel)
    except BaseException as error:
        # The traceback keeps the task's sockets open, so the launcher hears the cause before a peer fails.
        channel.send(("error", _portable(error)))
        channel.receive()
    finally:
        os._exit(1)


def _run_task(channel: Channel) -> None:
    _move_to(*channel.receive()[0])
    task, sockets = channel.receive()
    try:
        result = task(sockets, partial(_report, channel))
    finally:
        sys.stdout.flush()
    for connection in sockets:
        connection.close()
    channel.send(("result", result))


def _report(channel: Channel, event: Any) -> Any:
    channel.send(("report", event))
    return channel.receive()[0] if isinstance(event, Query) else None


def _portable(error: BaseException) -> tuple[Exception, str]:
    """An exception that survives pickling, and the traceback, which does not."""
    trace = "".join(traceback.format_exception(error)).rstrip()
    with suppress(Exception):
        if isinstance(error, Exception):
            return pickle.loads(cloudpickle.dumps(error)), trace
    return RuntimeError(f"{type(error).__name__}: {error}"), trace
