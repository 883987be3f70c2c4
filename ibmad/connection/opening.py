"""Opens a connection: from arguments, the environment, and the files that other tools already keep."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from ibmad.connection import Connection
from ibmad.engine.policy import Hints, Keys, Limits
from ibmad.errors import FailureKind, InputError
from ibmad.fabric.model import Failure
from ibmad.formats.config import USUAL_CACHE, USUAL_CONFIG, Config, load_config, read_keys, read_numbers
from ibmad.formats.files import FilePath, check_outputs, if_readable
from ibmad.text import key_number
from ibmad.transport import Transport
from ibmad.umad.transport import UmadTransport
from ibmad.wire.mad import MgmtClass

if TYPE_CHECKING:
    from ibmad.formats.captures.pcap import CaptureFile
    from ibmad.history.moments import When

USUAL_NAME_MAP = "/etc/rdma/ib-node-name-map"
KEY_CLASSES = {
    "m_key": MgmtClass.SUBN,
    "sa_key": MgmtClass.SUBN_ADM,
    "pm_key": MgmtClass.PERF,
    "b_key": MgmtClass.BM,
    "vs_key": MgmtClass.VENDOR,
    "cc_key": MgmtClass.CONGESTION,
}
_KEY_FILES = {"m_key": "guid2mkey", "pm_key": "guid2pmkey", "vs_key": "guid2vskey", "cc_key": "guid2cckey"}


def connect(
    ca: str | None = None,
    port: int | None = None,
    *,
    demo: bool = False,
    sim: FilePath | None = None,
    at: When | None = None,
    timeout_ms: int | None = None,
    retries: int | None = None,
    limits: Limits | None = None,
    p_key: int = 0,
    gid_index: int = 0,
    m_key: int | None = None,
    sa_key: int | None = None,
    pm_key: int | None = None,
    b_key: int | None = None,
    vs_key: int | None = None,
    cc_key: int | None = None,
    key_dir: FilePath | None = None,
    config: FilePath | None = None,
    node_name_map: FilePath | None = None,
    capture: FilePath | CaptureFile | None = None,
    show_keys: bool = False,
    walk: bool = False,
) -> Connection:
    """Open the best local port, or the one that `ca` and `port` name.

    `demo` and `sim` give a simulated fabric instead: the built-in one, or one built from a file. What is not
    given comes from IBMAD_M_KEY and its like, OpenSM's key files, ibdiag.conf and the usual name map.
    `at` chooses the moment, where `sim` is a history. With `walk`, no topology or name is taken from the SA.
    A CaptureFile, in place of a path, goes on after this connection; whoever made it closes it.
    """
    if demo and sim is not None:
        raise InputError("choose the demo cluster or a file to simulate, not both")
    if at is not None and sim is None:
        raise InputError("`at` goes with a history as `sim`")
    real = not demo and sim is None
    if capture is not None:
        path = capture if isinstance(capture, str | os.PathLike) else capture.path
        check_outputs([path], files_read(sim, config, node_name_map, key_dir))
    settings = load_config(config, usual=real)
    limits = limits or Limits(timeout_ms=settings.timeout or Limits().timeout_ms)
    overrides = {"timeout_ms": timeout_ms, "retries": retries}
    limits = limits._replace(**{name: value for name, value in overrides.items() if value is not None}).checked()
    if key_dir is not None and not any(os.path.exists(os.path.join(key_dir, name)) for name in _KEY_FILES.values()):
        raise InputError(f"{key_dir} holds none of OpenSM's {', '.join(_KEY_FILES.values())}")
    given = {"m_key": m_key, "sa_key": sa_key, "pm_key": pm_key, "b_key": b_key, "vs_key": vs_key, "cc_key": cc_key}
    cache = _key_folder(key_dir) if real else key_dir
    keys = _keys(given, settings, cache, insist=key_dir is not None)
    names = load_names(node_name_map)

    with ExitStack() as cleanup:
        transport: Transport
        gaps: list[Failure] = []
        if real:
            transport = UmadTransport(*settings.local_port(ca, port), p_key=p_key, gid_index=gid_index)
        else:
            from ibmad.sim.building import load_network
            from ibmad.sim.transport import SimTransport

            network = load_network(sim, at)
            transport = SimTransport(network)
            gaps = [Failure(FailureKind.INCOMPLETE_FILE, "", str(sim), reason) for reason in network.gaps]
        cleanup.callback(transport.close)
        if capture is not None:
            from ibmad.formats.captures.pcap import CaptureFile

            if not isinstance(capture, CaptureFile):
                capture = cleanup.enter_context(closing(CaptureFile(capture, show_keys=show_keys)))
            transport = capture.recording(transport)
        connection = Connection(transport, limits, keys, names, source="fabric" if real else "simulated")
        connection.ask_fdr10, connection.gaps = settings.mlx_epi, gaps
        connection.always_walks = walk
        connection.cleanup = cleanup.pop_all()
    return connection


def files_read(
    sim: FilePath | None = None,
    config: FilePath | None = None,
    node_name_map: FilePath | None = None,
    key_dir: FilePath | None = None,
) -> list[FilePath]:
    """The files that `connect` may read with these arguments."""
    cached = [os.path.join(_key_folder(key_dir), name) for name in (*_KEY_FILES.values(), "neighbors", "guid2lid")]
    return [path for path in (sim, config or USUAL_CONFIG, node_name_map or USUAL_NAME_MAP, *cached) if path]


def stored_keys(config: FilePath | None, key_dir: FilePath | None) -> Keys:
    """The keys that `connect` would find for a real fabric, if it were given none."""
    return _keys(dict.fromkeys(KEY_CLASSES), load_config(config, usual=True), _key_folder(key_dir), insist=False)


def load_names(path: FilePath | None = None) -> dict[int, str]:
    """The name map at `path`, or else the one in the usual place."""
    if (path := path or if_readable(USUAL_NAME_MAP)) is None:
        return {}
    from ibmad.formats.name_map import read_name_map

    return read_name_map(path)


def _key_folder(given: FilePath | None) -> FilePath:
    return given or os.environ.get("OSM_CACHE_DIR", USUAL_CACHE)


def _rows(file: FilePath, count: int) -> Iterable[list[int]]:
    return read_numbers(file, count) if if_readable(file) else ()


def _keys(given: dict[str, int | None], settings: Config, cache: FilePath | None, *, insist: bool) -> Keys:
    """An argument, or else the environment, holds for every port. ibdiag.conf serves ports that OpenSM lacks."""
    keys = Keys()
    for name, mgmt_class in KEY_CLASSES.items():
        key, variable = given[name], f"IBMAD_{name.upper()}"
        if key is None and os.environ.get(variable):
            key = key_number(os.environ[variable], variable)
        if key is None and cache and name in _KEY_FILES:
            file = os.path.join(cache, _KEY_FILES[name])
            wanted = os.path.exists(file) if insist else if_readable(file)
            if wanted and (by_port := read_keys(file)):
                keys.set_by_port(mgmt_class, by_port)
        if key is None:
            key = getattr(settings, name, None)
        if key:
            keys.set(mgmt_class, key)
    if cache and keys.vary_by_port:
        neighbors, lids = _rows(os.path.join(cache, "neighbors"), 4), _rows(os.path.join(cache, "guid2lid"), 3)
        keys.hints = Hints(
            {(guid, port): peer for guid, port, peer, _ in neighbors},
            {lid: guid for guid, first, last in lids for lid in range(first, min(last, first + 127) + 1)},
        )
    return keys
