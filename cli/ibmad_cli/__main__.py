"""The entry point. It sets up the process before anything large is imported."""

import atexit
import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType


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


@contextmanager
def deferring(*names: str) -> Iterator[None]:
    """Code that imports these modules meanwhile loads each at its first use.

    `importlib.util.LazyLoader` cannot do this, since the `import` statement itself counts as a use there.
    """
    stand_ins = [_stand_in(name) for name in names]
    for stand_in in stand_ins:
        sys.modules.setdefault(stand_in.__name__, stand_in)
    try:
        yield
    finally:
        for stand_in in stand_ins:
            _withdraw(stand_in)


def _stand_in(name: str) -> ModuleType:
    def from_real_module(attribute: str) -> object:
        _withdraw(stand_in)
        return getattr(import_module(name), attribute)

    stand_in = ModuleType(name)
    vars(stand_in)["__getattr__"] = from_real_module
    return stand_in


def _withdraw(stand_in: ModuleType) -> None:
    if sys.modules.get(stand_in.__name__) is stand_in:
        del sys.modules[stand_in.__name__]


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
