"""A seccomp filter that closes the ways to TCP which Landlock does not see.

Landlock checks `connect` and `bind` of plain TCP. It misses Multipath TCP and SMC, which fall back
to TCP, as well as TCP Fast Open and `listen` on an unbound socket. So no such socket is created.
"""

import errno
import os
import socket
import struct

# Each processor's AUDIT_ARCH, and its number for the `socket` system call.
_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
# io_uring can create sockets too.
_IO_URING_SETUP = 425
_FIRST_X32_CALL = 0x40000000
_AF_SMC = 43
_SOCKET_TYPE_MASK = 0xF

# Offsets in `struct seccomp_data`.
_CALL = 0
_ARCHITECTURE = 4
_FIRST_ARGUMENT = 16
_SECOND_ARGUMENT = 24

# Classic BPF.
_LOAD = 0x20
_AND = 0x54
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_FAIL_WITH = 0x00050000


def no_tcp_filter() -> bytes:
    """Empty on a processor whose system calls are not known here."""
    machine = os.uname().machine
    if machine not in _ARCHITECTURES:
        return b""
    architecture, socket_call = _ARCHITECTURES[machine]
    # A label, the operation, its value, and where to jump if it holds and if not.
    program = [
        ("", _LOAD, _ARCHITECTURE, "", ""),
        ("", _IF_EQUAL, architecture, "", "unknown"),
        ("", _LOAD, _CALL, "", ""),
        ("", _IF_AT_LEAST, _FIRST_X32_CALL, "unknown", ""),
        ("", _IF_EQUAL, _IO_URING_SETUP, "unknown", ""),
        ("", _IF_EQUAL, socket_call, "", "allow"),
        ("", _LOAD, _FIRST_ARGUMENT, "", ""),
        ("", _IF_EQUAL, _AF_SMC, "deny", ""),
        ("", _IF_EQUAL, socket.AF_INET, "type", ""),
        ("", _IF_EQUAL, socket.AF_INET6, "", "allow"),
        ("type", _LOAD, _SECOND_ARGUMENT, "", ""),
        ("", _AND, _SOCKET_TYPE_MASK, "", ""),
        ("", _IF_EQUAL, socket.SOCK_STREAM, "deny", "allow"),
        ("allow", _RETURN, _ALLOW, "", ""),
        ("deny", _RETURN, _FAIL_WITH | errno.EACCES, "", ""),
        ("unknown", _RETURN, _FAIL_WITH | errno.ENOSYS, "", ""),
    ]
    labels = [instruction[0] for instruction in program]
    code = b""
    for position, (_, operation, value, *targets) in enumerate(program):
        jumps = [labels.index(target) - position - 1 if target else 0 for target in targets]
        code += struct.pack("=HBBI", operation, *jumps, value)
    return code
