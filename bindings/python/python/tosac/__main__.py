"""The `tosac` command: becomes the native program that is in this package."""

import os
import sys

from ._child import PROGRAM


def main() -> None:
    # The converters of other formats are installed beside this package.
    os.environ.setdefault("TOSAC_PYTHON", sys.executable)
    try:
        os.execv(PROGRAM, ["tosac", *sys.argv[1:]])
    except OSError as error:
        print(f"error: cannot run {PROGRAM}: {error.strerror}", file=sys.stderr)
        sys.exit(70)


if __name__ == "__main__":
    main()
