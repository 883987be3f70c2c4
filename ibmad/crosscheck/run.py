"""A crosscheck on a fabric, and its replay from a bundle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext

from ibmad.connection import Connection
from ibmad.crosscheck.bundle import Bundle, Local, Step, read_bundle
from ibmad.crosscheck.pseudonyms import Pseudonyms
from ibmad.crosscheck.recording import BundleRecorder, Replayer
from ibmad.crosscheck.results import Comparison, Crosscheck, Fields, Question, Reply, compare
from ibmad.crosscheck.subjects import SUBJECTS
from ibmad.crosscheck.tools import ToolError, Tools
from ibmad.errors import InputError, UnaddressedError
from ibmad.fabric.model import Fabric, Port
from ibmad.formats.files import FilePath, atomic_file
from ibmad.hardware.carriers import has_registers
from ibmad.transport import LocalPort
from ibmad.version import __version__
from ibmad.wire.mad import is_unicast
from ibmad.wire.port_codes import PortState

MOST_MODELS = 12


def probes_of(fabric: Fabric, sm_lid: int) -> list[Question]:
    """With too many models, the commonest are taken. Registers come last, since on ibsim they can crash OpenSM."""
    models: defaultdict[tuple[int, int, int], list[Port]] = defaultdict(list)
    for endpoint in fabric.endpoints():
        node = endpoint.node
        if is_unicast(endpoint.lid) and endpoint.state != PortState.DOWN:
            models[node.type, node.vendor_id, node.device_id].append(endpoint)
    probes = [Question("manager", sm_lid)] if is_unicast(sm_lid) else []
    for endpoints in sorted(models.values(), key=len, reverse=True)[:MOST_MODELS]:
        remote = (endpoint for endpoint in endpoints if endpoint is not fabric.origin)
        probes += _of_node(next(remote, endpoints[0]))
    return sorted(probes, key=lambda probe: SUBJECTS[probe.subject].tool == "mstlink")


def _of_node(endpoint: Port) -> Iterator[Question]:
    node, lid = endpoint.node, endpoint.lid
    yield from (Question(subject, lid) for subject in ("node-info", "description", "node-record"))
    if node.is_switch:
        yield from (Question(subject, lid) for subject in ("switch-info", "routes", "port-info"))
    elif has_registers(node) and not node.is_aggregation_node:
        yield Question("pcie", lid)
    for port in _ports(endpoint):
        yield Question("port-info", lid, port.number)
        if not port.peer:
            continue
        yield from (Question(subject, lid, port.number) for subject in ("plain-counters", "extended-counters"))
        if node.is_switch and (route := endpoint.address.route):
            yield Question("neighbor", lid, port.number, ",".join(map(str, [*route, port.number])))
        if has_registers(node) and not port.serves_sharp:
            yield Question("link-quality", lid, port.number)


def _ports(endpoint: Port) -> list[Port]:
    """Of a switch: one to a switch, one to an adapter, and one without a link."""
    if not endpoint.node.is_switch:
        return [endpoint]
    kinds: dict[bool | None, Port] = {}
    for port in endpoint.node.ordered_ports[1:]:
        kinds.setdefault(port.peer.node.is_switch if port.peer else None, port)
    return list(kinds.values())


def run_crosscheck(ib: Connection, bundle: FilePath | None = None) -> Crosscheck:
    """Compare our answers on a sample of the fabric with the installed tools', and save both as `bundle`."""
    if ib.source != "fabric":
        raise InputError("the tools cannot reach a simulation inside ibmad: use `ibmad sim serve` and ibsim-run")
    # The file is opened first, so that a wrong path is told before the work is done.
    with nullcontext() if bundle is None else atomic_file(bundle) as file:
        fabric = ib.discover()
        probes = probes_of(fabric, ib.local_port.sm_lid)
        if not probes:
            raise UnaddressedError("no port has a LID: is a subnet manager running?")
        tools, pseudonyms = Tools(), Pseudonyms()
        comparisons, steps = _take(ib, probes, tools, pseudonyms)
        if file:
            file.write(bytes(Bundle(1, _versions(tools), _local(ib, pseudonyms), steps)))
    return Crosscheck(comparisons, fabric.failures)


def _take(
    ib: Connection, probes: list[Question], tools: Tools, pseudonyms: Pseudonyms
) -> tuple[list[Comparison], list[Step]]:
    recorder = BundleRecorder(ib.engine.transport, pseudonyms)
    recorded = Connection(recorder, ib.engine.limits, ib.engine.keys)  # never closed, since the port is the caller's
    recorded.ask_fdr10, recorded.engine.stats = ib.ask_fdr10, ib.stats
    comparisons, steps = [], []
    for probe in probes:
        subject = SUBJECTS[probe.subject]
        before, replies_before = subject.ask_ours(recorded, probe), recorder.take_news()
        theirs = _ask_tool(tools, ib.local_port, probe, before.fields)
        after, replies_after = subject.ask_ours(recorded, probe), recorder.take_news()
        comparison = compare(probe, subject.tool, subject.needed, before, theirs, after)
        comparisons.append(comparison)
        hidden = Reply(pseudonyms.fields(theirs.fields), theirs.problem)
        steps.append(Step(probe, replies_before, hidden, replies_after, comparison.verdict, len(comparison.agreed)))
    return comparisons, steps


def _ask_tool(tools: Tools, local: LocalPort, probe: Question, ours: Fields) -> Reply:
    subject = SUBJECTS[probe.subject]
    try:
        fields = subject.parse(tools.output(subject.command(local, probe, ours)), probe)
    except ToolError as error:
        return Reply({}, str(error))
    return Reply(fields) if fields else Reply({}, "printed nothing of it that could be read")


def _versions(tools: Tools) -> dict[str, str | None]:
    return {
        "ibmad": __version__,
        "infiniband-diags": tools.version(["smpquery", "--version"]),
        "mstlink": tools.version(["mstlink", "--version"]),
    }


def _local(ib: Connection, pseudonyms: Pseudonyms) -> Local:
    port = ib.local_port
    return Local(
        number=port.number,
        state=int(port.state),
        guid=pseudonyms.guid(port.guid),
        gid_prefix=pseudonyms.guid(port.gid_prefix),
        lid=port.lid,
        sm_lid=port.sm_lid,
        capability_mask=int(port.capability_mask),
        p_keys=tuple(map(int, port.p_keys)),
        ask_fdr10=ib.ask_fdr10,
    )


def replay_crosscheck(bundle: FilePath) -> Crosscheck:
    """Today's code reads a bundle's MADs, and is held against the tools' answers in it. It needs no fabric or tool."""
    saved = read_bundle(bundle)
    local = saved.local
    replayer = Replayer(
        LocalPort(
            "bundle",
            local.number,
            state=PortState(local.state),
            guid=local.guid,
            gid_prefix=local.gid_prefix,
            lid=local.lid,
            sm_lid=local.sm_lid,
            capability_mask=local.capability_mask,
            p_keys=local.p_keys,
        )
    )
    comparisons = []
    with Connection(replayer, source="file") as ib:
        ib.ask_fdr10 = local.ask_fdr10
        for step in saved.steps:
            if (subject := SUBJECTS.get(step.probe.subject)) is None:
                raise InputError(f"{bundle} compares {step.probe.subject!r}, which takes a newer ibmad")
            replayer.replies |= step.before
            before = subject.ask_ours(ib, step.probe)
            replayer.replies |= step.after
            after = subject.ask_ours(ib, step.probe)
            comparisons.append(compare(step.probe, subject.tool, subject.needed, before, step.theirs, after))
    return Crosscheck(comparisons, [])
