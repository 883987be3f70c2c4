"""Query, audit and watch InfiniBand fabrics from user space.

```python
with ibmad.connect() as ib:
    print(ib.port_counters(12, 1).symbol_error_counter)
```

Begin with `connect` and `Connection`. `read_fabric` reads a saved `Fabric`, and `run_checks` judges one.
`ibmad.facets` is the module `ibmad.fabric.facets`.

A value that was not read, or that a device lacks, is None; only an unknown GUID, LID or ID is 0.
Times are seconds since 1970.

The names are listed in `__init__.pyi`, where type checkers find them. A name's module is imported when the name is
first used, so that a single query does not wait for numpy or jinja2.
"""

import ast

_MODULE_OF = {
    alias.name: statement.module
    for statement in ast.parse(__spec__.loader.get_data(f"{__path__[0]}/__init__.pyi")).body
    for alias in statement.names
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ibmad' has no attribute {name!r}")
    # `fromlist` also finds a name that is a module itself.
    module = __import__(_MODULE_OF[name], fromlist=[name])
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
