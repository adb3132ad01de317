"""Where the `arcli` command starts."""

import gc
import sys


def main() -> None:
    # Imports make many objects and no garbage, and each collection would scan them all again.
    gc.set_threshold(100_000)
    try:
        from arcli.terminal.app import run

        run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # The collection at exit takes a sixth of a short run. Only a user's objects may need it,
        # to flush what they have written.
        if not getattr(sys.modules.get("arcli.definitions.python_files"), "has_run_code", False):
            gc.freeze()


if __name__ == "__main__":
    main()
