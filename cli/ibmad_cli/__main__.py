"""The entry point. It sets up the process before anything large is imported."""

import atexit
import gc
import sys
import warnings
from contextlib import suppress
from importlib import import_module

from ibmad_cli.deferred import deferring


def main() -> None:
    # Imports and sweeps make many objects and little garbage.
    gc.set_threshold(5_000_000, 20, 20)
    # Ctrl-C may come between a procedure's making and its start, where the engine cannot close it.
    warnings.filterwarnings("ignore", "coroutine", RuntimeWarning)
    try:
        # They serve construct's compiler, `Debugger` and `Pickled`, and would take a tenth of a small query.
        with deferring("hashlib", "pdb", "pickle"):
            import_module("construct")
        from ibmad_cli.main import run
        from ibmad_cli.session import Session
    except KeyboardInterrupt:
        sys.exit(3)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    session = Session()
    session.watcher.listen()
    _leave(run(sys.argv[1:], session))


def _leave(status: int) -> None:
    """End without freeing each module and object first. Commands must therefore close the files that they write.

    Unlike `os._exit`, C's `exit` runs the handlers of C libraries: ibsim's shim gives up its place there.
    """
    import ctypes

    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    ctypes.PyDLL(None).exit(status)


if __name__ == "__main__":
    main()
