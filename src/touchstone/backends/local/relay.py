"""Carries connections out of a sandbox that has no network. A program of its own, for the standard library alone.

    relay.py PID ADDRESS:PORT=HOST:PORT...

It listens at each ADDRESS inside the network namespace of PID, and connects to HOST from outside it. It prints
`ready`, and then `TIME INDEX` for each connection. Nothing is added to the sandbox but the listening sockets.
"""

import ctypes
import fcntl
import os
import resource
import socket
import sys
import threading
import time
from contextlib import suppress

_NS_GET_USERNS = 0xB701
_IP_FREEBIND = 15  # the sandbox's loopback may not be up yet
_AT_ONCE = 2048
_BACKLOG = 1024

Address = tuple[str, int]


def listeners_inside(pid: int, addresses: list[Address]) -> list[socket.socket]:
    """A child makes them, since a process that has entered a user namespace cannot come back."""
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        try:
            _enter_network_of(pid)
            made = [_listener(address) for address in addresses]
            socket.send_fds(theirs, [b"."], [each.fileno() for each in made])
        except OSError as error:
            print(error, flush=True)
        finally:
            os._exit(0)
    theirs.close()
    descriptors = socket.recv_fds(ours, 1, len(addresses))[1]
    os.waitpid(child, 0)
    return [socket.socket(fileno=each) for each in descriptors]


def _enter_network_of(pid: int) -> None:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    libc = ctypes.CDLL(None, use_errno=True)
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), f"setns: {os.strerror(ctypes.get_errno())}")


def _listener(address: Address) -> socket.socket:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)
    listener.bind(address)
    listener.listen(_BACKLOG)
    return listener


def serve(listener: socket.socket, index: int, target: Address, room: threading.Semaphore) -> None:
    while room.acquire():
        try:
            inside = listener.accept()[0]
        except OSError:
            room.release()
            time.sleep(0.05)  # out of descriptors, until some connection closes
            continue
        os.write(1, b"%d %d\n" % (time.time(), index))  # before a byte passes, so that none goes unlogged
        threading.Thread(target=_carry, args=(inside, target, room), daemon=True).start()


def _carry(inside: socket.socket, target: Address, room: threading.Semaphore) -> None:
    with suppress(OSError), inside, socket.create_connection(target) as outside:
        for end in (inside, outside):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=_pump, args=(outside, inside), daemon=True)
        back.start()
        _pump(inside, outside)
        back.join()
    room.release()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    return host, int(port)


def main(pid: str, *routes: str) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    ends = [[_address(end) for end in route.split("=")] for route in routes]
    listeners = listeners_inside(int(pid), [inside for inside, _ in ends])
    if len(listeners) < len(routes):
        sys.exit(1)
    os.write(1, b"ready\n")
    room = threading.Semaphore(_AT_ONCE)
    for index, (listener, (_, target)) in enumerate(zip(listeners, ends, strict=True)):
        threading.Thread(target=serve, args=(listener, index, target, room)).start()
    threading.Event().wait()  # no thread can start once the main one has ended


if __name__ == "__main__":
    main(*sys.argv[1:])
