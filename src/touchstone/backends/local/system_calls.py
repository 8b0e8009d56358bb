"""The system calls that reach past a sandbox's namespaces, as a filter that libseccomp compiles."""

import ctypes
import errno
import socket
from functools import cache
from tempfile import TemporaryFile

DENIED = (
    # The caller's keyrings, which can hold Kerberos tickets and tokens, and the kernel's log.
    *("add_key", "keyctl", "request_key", "syslog"),
    # Large parts of the kernel that need no privilege. io_uring would also make calls unfiltered.
    *("bpf", "io_uring_setup", "perf_event_open", "userfaultfd"),
)

# From seccomp.h.
_ALLOW, _REFUSE, _GREATER = 0x7FFF0000, 0x00050000 | errno.EPERM, 6


class _Comparison(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("operator", ctypes.c_int), ("values", ctypes.c_uint64 * 2))


@cache
def compiled_filter() -> bytes:
    """For `bwrap --seccomp`. Raises OSError if libseccomp is absent or too old."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def refuse(call: str, *tests: _Comparison) -> None:
        number = library.seccomp_syscall_resolve_name(call.encode())
        array = (_Comparison * len(tests))(*tests)
        if library.seccomp_rule_add_array(rules, _REFUSE, number, len(tests), array):
            raise OSError(f"libseccomp cannot filter {call}")

    for call in DENIED:
        refuse(call)
    # The usual families come first. Of the later ones, vsock leads to a hypervisor from any network namespace.
    refuse("socket", _Comparison(0, _GREATER, (socket.AF_NETLINK, 0)))
    with TemporaryFile() as program:
        if library.seccomp_export_bpf(rules, program.fileno()):
            raise OSError("libseccomp cannot compile the filter")
        program.seek(0)
        return program.read()
