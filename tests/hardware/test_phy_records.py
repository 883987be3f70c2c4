"""Registers' numbers as records, for the cases that the simulator does not make."""

import pytest

from ibmad.hardware.phy_records import ber_of, last_down_of, module_of, power_unit_of
from ibmad.wire import phy
from ibmad.wire.phy_codes import CableType, ModuleForm, PowerUnit

CONNECTX_5, CONNECTX_6 = 0x1017, 0x101B


def test_a_real_adapters_lane_errors_give_the_ber_that_mlxlink_printed():
    counts = phy.Statistics(
        received_bits=280 * 10**12,
        raw_errors=(10214417, 628099),
        raw_ber=phy.Ber(coefficient=3, magnitude=8),
        effective_ber=phy.NO_ERROR_SEEN,
        symbol_ber=phy.NO_ERROR_SEEN,
    )
    ber = ber_of(counts, CONNECTX_6, 2)
    assert 3e-8 < ber.raw < 4e-8
    assert (ber.effective, ber.symbol, ber.lane_errors) == (0, 0, (10214417, 628099))
    assert ber.floor == pytest.approx(1.07e-14, rel=0.01, abs=0)


@pytest.mark.parametrize("device_id", [CONNECTX_5, 0x1BB4])
def test_an_edr_chip_has_no_symbol_ber(device_id):
    ber = ber_of(phy.Statistics(received_bits=10**15, symbol_errors=20), device_id, 4)
    assert (ber.effective, ber.effective_errors, ber.symbol, ber.symbol_errors) == (2e-14, 20, None, None)


def test_without_bits_there_is_no_rate():
    ber = ber_of(phy.Statistics(raw_ber=phy.NO_ERROR_SEEN, symbol_ber=phy.NO_ERROR_SEEN), CONNECTX_6, 4)
    assert (ber.raw, ber.effective, ber.symbol, ber.floor) == (None, None, None, None)


def test_the_devices_own_figure_stands_where_its_counts_disagree():
    counts = phy.Statistics(received_bits=10**15, effective_ber=phy.Ber(coefficient=5, magnitude=11))
    assert ber_of(counts, CONNECTX_6, 4).effective == 5e-11


@pytest.mark.parametrize(
    ("high", "low", "unit"), [(3162, 100, PowerUnit.MICROWATTS), (5, 0xFFF6, PowerUnit.DBM), (5, 0, None)]
)
def test_the_unit_of_power_follows_from_the_numbers(high, low, unit):
    page = phy.ModuleInfo(cable_type=CableType.OPTICAL_MODULE, rx_power_high=high, rx_power_low=low)
    assert power_unit_of(page) == unit


def test_what_a_module_does_not_measure_is_none():
    page = phy.ModuleInfo(cable_type=CableType.ACTIVE_CABLE, form=ModuleForm.OSFP, length=15)
    module = module_of(page, range(4), PowerUnit.MICROWATTS)
    assert (module.kind, module.length_m) == ("optical", 1.5)
    assert (module.celsius, module.volts, module.rx_power_dbm, module.bias_ma, module.vendor) == (None,) * 5


def test_a_remote_reason_is_told_without_its_hundred():
    down = last_down_of(phy.LinkDown(blame=2, remote_reason=23, overall_reason=123))
    assert (down.by, down.code, down.reason, down.local_reason) == ("remote", 23, "cable pulled", "")
