"""No command that reads ever clears or writes. The MADs are judged by their bytes, without our layouts."""

import pytest

GET, SET = 0x01, 0x02
SMP, DIRECTED, SA, PERF, BASEBOARD, VENDOR = 0x01, 0x81, 0x03, 0x04, 0x05, 0x0A
INFORM_INFO = 0x0003
PPCNT, PDDR, MTMP, MCIA = 0x5008, 0x5031, 0x900A, 0x9014
INDEX_BITS = {
    PPCNT: "00fff03f 40000000",
    PDDR: "00fff000 600000ff",
    0x503E: "00fff000",  # PPHCR
    0x500A: "00ff3000",  # PLIB
    0x504A: "00ff3000",  # PLLP
    0x5002: "00ff3000",  # PMLP
    MTMP: "00000fff",
    MCIA: "00ff0000 ffffffff 0000ffff",
    0x9003: "0f000000",  # MFSM
    0x9050: "00030000",  # MPEIN
    0x902B: "03ff0003",  # MLCR
}
"""The only bits that a question may have set. The other registers take none."""


def register_asked(mad):
    """The id of the register that a MAD reads, if any. It fails for a MAD that does more than read."""
    mgmt_class, method, attribute = mad[1], mad[3], int.from_bytes(mad[16:18])
    if attribute == 0xFF52 and mgmt_class in (SMP, DIRECTED, VENDOR):
        tlvs = mad[32:] if mgmt_class == VENDOR else mad[64:128]
        assert (method, tlvs[6]) == (SET, 1)  # the operation is a query
        register, data = int.from_bytes(tlvs[4:6]), tlvs[20:]
    elif (mgmt_class, attribute) == (VENDOR, 0x51):
        assert method == GET
        register, data = int.from_bytes(mad[20:24]), mad[36:]
    else:
        assert method == GET or (mgmt_class, method) == (SA, 0x12) or is_baseboard_read(mad), mad.hex()
        return None
    allowed = bytes.fromhex(INDEX_BITS.get(register, "")).ljust(len(data), b"\0")
    assert not int.from_bytes(data) & ~int.from_bytes(allowed), mad.hex()
    return register


def is_baseboard_read(mad):
    """ReadVPD and GetModuleStatus are sent with the method Send."""
    return (mad[1], mad[3]) == (BASEBOARD, 0x03) and int.from_bytes(mad[16:18]) in (0x21, 0x2B)


@pytest.mark.slow
@pytest.mark.parametrize("carriers", [("tlv", "plain", "smp"), ("plain",), ("smp",)])
@pytest.mark.parametrize(
    ("words", "reaches"),
    [
        ("audit --full", {PPCNT, PDDR, MTMP}),
        ("inventory --cables", {MTMP, MCIA, 0x9050}),
        ("cable leaf03 11", {PPCNT, PDDR}),
        ("cable leaf03 11 --interval 0.1", {PPCNT, PDDR}),
        ("cable leaf03 11 --verify 0.1", {PPCNT, PDDR}),
        ("locate leaf03 11 --dry-run", {0x902B}),
        ("cable --all", {PPCNT}),
        ("top --phy --count 1 --interval 0.1", {PPCNT}),
        ("exporter --once --inventory --phy", {PPCNT, PDDR, MTMP}),
    ],
)
def test_a_read_never_clears_or_writes(demo, words, reaches, carriers):
    for node in demo.network.nodes:
        if node.chassis:
            node.chassis.carriers = carriers
    result = demo.run(*words.split())
    sent = [mad for _, mad in demo.transport.sent]
    if words.startswith("top"):  # it subscribes to the SA's notices, which changes nothing on a device
        sent = [mad for mad in sent if (mad[1], int.from_bytes(mad[16:18])) != (SA, INFORM_INFO)]
    asked = set(map(register_asked, sent))
    assert asked, result.err
    if "plain" in carriers:
        assert asked >= reaches


def test_the_watch_sees_a_reset(demo):
    assert demo.run("portcounters", "leaf03", 11, "--reset", "--yes").status == 0
    with pytest.raises(AssertionError):
        for _, mad in demo.transport.sent:
            register_asked(mad)
