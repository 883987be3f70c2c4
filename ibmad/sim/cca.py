"""The simulated congestion control agent. Its settings are made up, and cannot be changed."""

from __future__ import annotations

from ibmad.sim.exchange import Exchange
from ibmad.wire import congestion as cc
from ibmad.wire.mad import Attribute, ClassPortInfo, Method, MgmtClass, Status, data_offset
from ibmad.wire.record import Record

_TABLE_BLOCKS = 2
_ENTRIES = cc.CongestionControlTable.FIELDS["entries"].items
_PORTS = cc.SwitchPortCongestionSetting.FIELDS["ports"].items
_TICK = 1.024e-6
_SWITCH_LOG, _CA_LOG = 1, 2


def _time_stamp(x: Exchange) -> int:
    return int(x.now / _TICK) % (1 << 32)


def _of_any(x: Exchange) -> list[Attribute]:
    key = x.node.keys.get(MgmtClass.CONGESTION, 0)
    log: Record
    if x.node.is_switch:
        log_type, log = _SWITCH_LOG, cc.SwitchLog().replace(current_time_stamp=_time_stamp(x))
    else:
        log_type, log = _CA_LOG, cc.CALog().replace(current_time_stamp=_time_stamp(x))
    return [
        ClassPortInfo().replace(base_version=1, class_version=MgmtClass.CONGESTION.version),
        cc.CongestionInfo(congestion_info=0, control_table_cap=0 if x.node.is_switch else _TABLE_BLOCKS),
        cc.CongestionKeyInfo().replace(cc_key=key, cc_key_protect_bit=bool(key)),
        cc.CongestionLog.from_bits(log.bits).replace(log_type=log_type),
        cc.TimeStamp(time_stamp=_time_stamp(x)),
    ]


def _of_switch(x: Exchange) -> list[Attribute]:
    setting = cc.PortSetting().replace(valid=True, threshold=15, packet_size=8, cong_parm=10)
    ports = x.node.ports[x.modifier * _PORTS :][:_PORTS]
    return [
        cc.SwitchCongestionSetting().replace(control_map=0x1F, threshold=15, packet_size=8, marking_rate=10),
        cc.SwitchPortCongestionSetting(ports=(setting,) * len(ports)),
    ]


def _of_adapter(x: Exchange) -> list[Attribute]:
    setting = cc.CASetting().replace(ccti_timer=150, ccti_increase=1, trigger_threshold=2)
    first = x.modifier % _TABLE_BLOCKS * _ENTRIES
    entries = tuple(cc.TableEntry(cct_shift=0, cct_multiplier=first + index) for index in range(_ENTRIES))
    return [
        cc.CACongestionSetting(port_control=1, control_map=0xFFFF, entries=(setting,) * 16),
        cc.CongestionControlTable().replace(ccti_limit=_TABLE_BLOCKS * _ENTRIES - 1, entries=entries),
    ]


def answer(x: Exchange) -> bytes | None:
    held = _of_any(x) + (_of_switch(x) if x.node.is_switch else _of_adapter(x))
    record = next((each for each in held if x.attribute_id == each.ATTRIBUTE_ID), None)
    if record is None or x.method != Method.GET:
        return x.refuse(Status.ATTRIBUTE_UNSUPPORTED)
    if isinstance(record, cc.CongestionControlTable) and x.modifier >= _TABLE_BLOCKS:
        return x.refuse(Status.INVALID_VALUE)
    if isinstance(record, cc.SwitchPortCongestionSetting) and x.modifier * _PORTS >= len(x.node.ports):
        return x.refuse(Status.INVALID_VALUE)
    return x.reply(record, offset=data_offset(record.FRAME))
