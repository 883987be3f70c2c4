"""The judgement of one end and of a cable."""

import pytest

from ibmad import InputError
from ibmad.fabric.quality.limits import BerLimits, judge_end, module_faults, worst_of
from ibmad.fabric.quality.records import AlarmLimits, BitErrorRates, LinkQuality, ModuleReading

NDR = 425e9
DAY = 86_400


def end(raw=4e-9, effective=0, symbol=0, seconds=DAY, fec=14):
    bits = round(NDR * seconds)
    errors = [round(rate * bits) for rate in (raw, effective, symbol)]
    return LinkQuality(fec_code=fec, ber=BitErrorRates.counted(bits, seconds, *errors))


@pytest.mark.parametrize("lanes", [(3183333, 242074), (10214417, 628099), (32379149, 224947)])
def test_real_hdr_adapters_have_no_fault_though_their_lanes_differ(lanes):
    ber = BitErrorRates.counted(280 * 10**12, 2635, sum(lanes), 0, 0, lanes)
    verdict = judge_end(LinkQuality(fec_code=12, ber=ber))
    assert (verdict.severity, verdict.faults) == ("info", ())
    assert "no fault in 43.9 min" in verdict.what and "94.1 min" in verdict.advice


def test_a_real_edr_link_without_fec_is_cleared():
    seconds = 12824.8 * 60
    ber = BitErrorRates.counted(round(seconds * 103.125e9), seconds, 0, 0, None)
    assert judge_end(LinkQuality(fec_code=0, ber=ber)).severity == "ok"


@pytest.mark.parametrize(
    ("fec", "effective", "severity"),
    [
        *[(14, 5e-12, "ok"), (14, 6e-12, "warning"), (12, 2e-11, "error"), (None, 2e-14, "ok")],
        *[(7, 1e-15, "ok"), (7, 6e-15, "warning"), (7, 2e-14, "error")],
        *[(2, 2e-14, "ok"), (0, 2e-12, "warning")],
    ],
)
def test_limits_go_by_fec(fec, effective, severity):
    assert judge_end(end(effective=effective, fec=fec)).severity == severity


@pytest.mark.parametrize(
    ("seconds", "symbol", "severity"),
    [(5, 0, "info"), (5, 2e-12, "info"), (5, 1e-9, "error"), (720, 2e-14, "error"), (1400, 0, "info"), (1420, 0, "ok")],
)
def test_errors_condemn_at_once_and_only_time_clears(seconds, symbol, severity):
    assert judge_end(end(symbol=symbol, seconds=seconds)).severity == severity


def test_a_lower_bound_condemns_but_never_clears():
    def bound(errors):
        return judge_end(LinkQuality(ber=BitErrorRates.counted(10**16, DAY, errors, 0, None, lower_bound=True)))

    assert bound(0).severity == "info"
    assert bound(10**12).what.startswith("the raw BER is at least 1e-4")


def test_an_unread_end_is_unknown_and_hides_no_fault():
    assert worst_of([judge_end(end(), end="a"), judge_end(None, end="b")]).severity == "unknown"
    verdict = worst_of([judge_end(end(effective=1e-9), end="a"), judge_end(None, end="b")])
    assert verdict.severity == "error" and "at b was not read" in verdict.what


def test_a_link_that_is_down_is_not_cleared():
    assert judge_end(end(), is_up=False).severity == "info"


def test_the_rank_puts_the_worst_first():
    worst_first = [end(5e-4, 5e-8), end(1e-6, 1e-10), end(1e-4), end(1e-7), end(1e-9)]
    ranks = [judge_end(quality).rank for quality in worst_first]
    assert ranks == sorted(set(ranks))


def test_light_is_judged_only_where_there_should_be_some_and_it_is_measured():
    def module(*lanes, limits=(-10, 4)):
        return ModuleReading("optical", rx_power_dbm=lanes, rx_power_limits=AlarmLimits(*limits))

    assert [fault.reading for fault in module_faults(module(0, -12.3))] == [("rx-power.low", -13, True)]
    assert module_faults(module(0, -12.3), is_up=False) == []
    assert module_faults(module(-40, -40)) == []
    assert module_faults(module(1, 1, limits=(0, 0))) == []


def test_a_rule_for_one_fec_wins_over_one_for_all():
    limits = BerLimits(["rs:effective=1e-13,1e-12", " Effective = 1E-10 "])
    assert (limits.of(7, "effective"), limits.of(14, "effective")) == ((1e-13, 1e-12), (1e-10, 1e-10))


@pytest.mark.parametrize(
    "rule", ["", "raw", "raw=0", "raw=nan", "raw=1e6", "raw=1,5e-6", "raw=1e-5,1e-6", "kp4:raw=1e-5", "ber=1e-5"]
)
def test_bad_rules_are_refused(rule):
    with pytest.raises(InputError):
        BerLimits([rule])
