"""Compiles standard input to standard output with NVRTC or hipRTC, whose interfaces are alike.

A program of its own, since each library has an LLVM inside and may abort. Its arguments are the
library, the prefix of its functions, the name of its result, and the compiler's options.
"""

import ctypes
import sys
from typing import Any


def main(library_file: str, prefix: str, product: str, *options: str) -> int:
    library, program = ctypes.CDLL(library_file), ctypes.c_void_p()

    def call(name: str, *arguments: Any) -> int:
        return int(library[prefix + name](*arguments))

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        if call(f"Get{what}Size", program, ctypes.byref(size)):
            sys.exit(f"{prefix}Get{what}Size failed")
        text = ctypes.create_string_buffer(size.value + 1)
        if size.value and call(f"Get{what}", program, text):
            sys.exit(f"{prefix}Get{what} failed")
        return text.raw[: size.value]

    source = sys.stdin.buffer.read()
    if call("CreateProgram", ctypes.byref(program), source, b"kernels", 0, None, None):
        sys.exit(f"{prefix}CreateProgram failed")
    words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    failed = call("CompileProgram", program, len(options), words)
    sys.stderr.buffer.write(fetch("ProgramLog").rstrip(b"\0"))
    if not failed:
        sys.stdout.buffer.write(fetch(product))
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
