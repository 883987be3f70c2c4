"""link-width and link-speed.

A link is held against, in this order: its own earlier rate, the expected rate, what its ends can do, and its peers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Any, NamedTuple

from ibmad.audit.checks.planes import left_to_plane
from ibmad.audit.declaration import InJob, check
from ibmad.audit.expected import Expectations
from ibmad.audit.findings import RESEAT, Finding, NotChecked, Results, UnmatchedRule, as_one, on_cable
from ibmad.audit.options import AuditOptions
from ibmad.audit.plan import planned_rates
from ibmad.audit.shared_work import indexes, shared
from ibmad.audit.standing import adapter_named_like, ends_named_like, standing_in
from ibmad.fabric.acceptance import SPEED, WIDTH
from ibmad.fabric.model import Fabric, Link, Node, Port
from ibmad.fabric.peers import Departure, departures, grouped
from ibmad.fabric.severity import Measure, Severity
from ibmad.text import counted, listed
from ibmad.wire.rates import FDR10, HDR, NO_RATE, QDR, SDR, XDR, LinkStatus, Rate

SPLIT_READY = (80, 81, 128, 129)
"""The port counts of Quantum and Quantum-2 in split mode, where port n becomes ports 2n - 1 and 2n."""


_SETTINGS = "One end enables no more than this: check the ports' settings, and what the cable is rated for."
_BUILT_SO = "That is right if the cable or an adapter is made for no more. If not, reseat the cable."
_OLDER = "The file gives no models: that is right if the switch is an older one."
_HALF_WIDTH = "That is right for a split port or a half-width adapter, such as HDR100."


class _Aspect(NamedTuple):
    check: str
    of: Callable[[Rate], Any]
    enabled: Callable[[LinkStatus], frozenset[Any]]
    spell: Callable[[Any], str]


_WIDTH = _Aspect("link-width", lambda rate: rate.width, lambda status: status.widths_enabled, lambda lanes: f"{lanes}x")
_SPEED = _Aspect("link-speed", lambda rate: rate.speed, lambda status: status.speeds_enabled, str)


class _Verdict(NamedTuple):
    severity: Severity
    what: str
    advice: str
    of_class: bool = False
    """True: the links with this verdict are one finding."""


@check(
    "link-width",
    order=40,
    in_a_job=InJob.WHOLE_IF_WALKED,
    about_cable=True,
    omission="the widths of links were not checked",
    planes_as_one=True,
)
def link_width(fabric: Fabric, options: AuditOptions) -> Results:
    return _judged(_WIDTH, fabric, options)


@check(
    "link-speed",
    order=50,
    in_a_job=InJob.WHOLE_IF_WALKED,
    about_cable=True,
    omission="the speeds of links were not checked",
    planes_as_one=True,
)
def link_speed(fabric: Fabric, options: AuditOptions) -> Results:
    return _judged(_SPEED, fabric, options)


@shared
def _rates_by_place(fabric: Fabric, options: AuditOptions) -> list[dict[Link, Rate]]:
    # SHARP's link is inside the switch: there is no cable to pull.
    cables = (link for link in fabric.links() if link.is_cable)
    places = grouped(cables, standing_in(fabric, options).of_link)
    return [{link: link.rate for link in links} for links in places.values()]


@shared
def expectations(fabric: Fabric, options: AuditOptions) -> Expectations:
    return Expectations(fabric, options.expect, planned_rates(options.plan, fabric) if options.plan else {})


def _judged(aspect: _Aspect, fabric: Fabric, options: AuditOptions) -> Results:
    earlier, expected = _faster_before(fabric, options), expectations(fabric, options)
    for hosts in expected.unmatched:
        yield UnmatchedRule(aspect.check, f"a rate is expected of {hosts}, which matches no node")
    told = left_to_plane(fabric, options)[aspect.check]
    if options.plan and (unread := {notes.unread_rate for _, notes in options.plan.notes} - {""}):
        yield NotChecked(aspect.check, f"the plan has rates that are not understood: {listed(sorted(unread), 3)}")
    rates = _rates_by_place(fabric, options)
    places = [_Place(aspect, each) for each in rates]
    top = max((place.top for place in places if place.values), default=None)
    verdicts, alone = dict[_Verdict, list[Link]](), 0
    for place in places:
        for link, value in place.values.items():
            verdict = _against_record(aspect, link, earlier, expected) if earlier or expected else None
            if verdict is None and not (expected and value == aspect.of(expected.meant_for(link))):
                verdict = place.verdict(link, value)
                if verdict is None and len(place.values) == 1 and value < top:
                    alone += not (_enabled(aspect, link) or aspect.of(expected.of(link)))
            if verdict and link.a not in told:
                verdicts.setdefault(verdict, []).append(link)
    for verdict, links in verdicts.items():
        yield from _findings(aspect, verdict, links)
    if alone:
        yield NotChecked(aspect.check, f"{counted(alone, 'link runs', 'links run')} below others, with no peers")
    if unknown := sum(map(len, rates)) - sum(len(place.values) for place in places):
        yield NotChecked(aspect.check, f"it is unknown for {unknown:,} of the links")


def _measure(aspect: _Aspect, link: Link) -> Measure:
    value = aspect.of(link.rate)
    if aspect is _WIDTH:
        return Measure(WIDTH, value, less_is_worse=True)
    return Measure(SPEED, value.data_gbps, less_is_worse=True)


def _findings(aspect: _Aspect, verdict: _Verdict, links: list[Link]) -> list[Finding]:
    severity, what, advice, of_class = verdict
    check, measure = aspect.check, _measure(aspect, links[0])  # the verdict states the value, so they share it
    each = [on_cable(check, severity, link.a, what, advice).measuring(measure) for link in links]
    return [as_one(each, what).measuring(measure)] if of_class else each


@shared
def _faster_before(fabric: Fabric, options: AuditOptions) -> dict[Link, tuple[Rate, str]]:
    """The links that once carried more, with that rate and when it was."""
    earlier = {}
    for old, when in ((options.first_sample, "in the first sample"), (options.baseline, "in the baseline")):
        if old is None:
            continue
        _, after = indexes(old, fabric)
        for link in fabric.links():
            was = after.counterpart(link.a)
            if was and was.peer and was.peer is after.counterpart(link.b):
                rate = Link(was, was.peer).rate
                if rate != link.rate and _has_fallen(link, rate):
                    earlier[link] = rate, when
    return earlier


def _has_fallen(link: Link, was: Rate) -> bool:
    now = link.rate
    if (was.speed, now.speed) == (FDR10, QDR) and was.width == now.width and link.a.info:
        return any(end.vendor_info for end in link)  # without the vendor's attribute FDR10 reads as QDR
    if was.data_gbps and now.data_gbps:
        return now.data_gbps < was.data_gbps  # 2xHDR in place of 4xEDR is no loss
    return True


def _against_record(
    aspect: _Aspect, link: Link, earlier: dict[Link, tuple[Rate, str]], expected: Expectations
) -> _Verdict | None:
    value = aspect.of(link.rate)
    rate, when = earlier.get(link, (NO_RATE, ""))
    if _known(was := aspect.of(rate)) and value < was:
        return _fault(aspect, link, f"it ran at {aspect.spell(was)} {when}")
    if (least := aspect.of(expected.of(link))) and value < least:
        return _fault(aspect, link, f"{aspect.spell(least)} is expected")
    return None


def _fault(aspect: _Aspect, link: Link, reason: str, severity: Severity = "error") -> _Verdict:
    value = aspect.of(link.rate)
    advice = _SETTINGS if value == _enabled(aspect, link) else RESEAT
    return _Verdict(severity, f"the link runs at {aspect.spell(value)}, but {reason}", advice)


class _Place:
    """Judges one aspect of links that are peers."""

    def __init__(self, aspect: _Aspect, rates: dict[Link, Rate]) -> None:
        self.aspect = aspect
        known = {rate: value for rate in set(rates.values()) if _known(value := aspect.of(rate))}
        self.values = {link: known[rate] for link, rate in rates.items() if rate in known}
        self.top: Any = max(known.values(), default=None)

    def verdict(self, link: Link, value: Any) -> _Verdict | None:
        aspect, spell = self.aspect, self.aspect.spell
        enabled = _enabled(aspect, link)
        could_be = enabled or aspect.of(link.a.could_be or link.b.could_be or NO_RATE)
        is_narrow = aspect is _WIDTH and value < _narrowest(link)
        is_half = aspect is _WIDTH and value == 2 and not is_narrow
        is_below_ends = _known(could_be) and value < could_be
        if aspect is _WIDTH and not enabled and not is_narrow:
            is_below_ends = False  # a file's "Could be 12X" says nothing of the cable
        if value == self.top and not is_below_ends:
            return None if enabled else self._against_its_switches(link, is_narrow=is_narrow)

        departure = self._departures.get(link)
        is_odd = departure is not None and not departure.is_design and value < departure.usual
        if is_below_ends:
            reason = f"both ends {'enable' if enabled else 'support'} {spell(could_be)}"
        elif departure and is_odd:
            reason = (
                f"{counted(departure.agreeing, 'similar link runs', 'similar links run')} at {spell(departure.usual)}"
            )
        else:
            reason = f"similar links run at {spell(self.top)}"

        if is_narrow:
            return _fault(aspect, link, reason)
        if is_half:
            return self._half(link, enabled, reason, is_odd=is_odd)
        if is_below_ends and (is_odd or (enabled and (len(self.values) == 1 or self._has_better_namesake(link)))):
            return _fault(aspect, link, reason)
        if is_below_ends:
            return _Verdict("warning", f"the link runs at {spell(value)}, but {reason}", _BUILT_SO, of_class=True)
        if not is_odd:
            return _Verdict("info", f"the link runs at {spell(value)}, below others in its place", _BUILT_SO, True)
        if aspect is _SPEED and not all(end.node.device_id for end in link):
            return self._without_models(link, reason)
        return _fault(aspect, link, reason, "error" if departure and departure.agreeing > 1 else "warning")

    def _against_its_switches(self, link: Link, *, is_narrow: bool) -> _Verdict | None:
        """For a link that no peer does better than, in a file that does not say what its ends enable."""
        is_lone_trunk = self.aspect is _SPEED and len(self.values) == 1 and link.b.node.is_switch
        if not (is_narrow or is_lone_trunk) or not _switches_do_better(link, self.aspect):
            return None
        if is_narrow:
            return _fault(_WIDTH, link, f"{_switches(link)} wider links")
        return _fault(_SPEED, link, f"{_switches(link)} faster links", "warning")

    def _half(self, link: Link, enabled: int | None, reason: str, *, is_odd: bool) -> _Verdict:
        """A 100G adapter has the device ID of a 200G one and may enable 4x, so the ends alone prove nothing."""
        is_host = not link.b.node.is_switch
        enables_more = enabled is not None and enabled > 2
        is_fault = (
            (is_odd and enabled != 2 and not self._is_of_its_own_kind(link)) if is_host else (is_odd or enables_more)
        )
        if not is_fault or any(map(_is_split, link)):
            return _Verdict("info", "the link runs at 2x", _HALF_WIDTH, of_class=True)
        is_sure = enables_more and (self._has_better_namesake(link) or (is_odd and not is_host))
        return _fault(_WIDTH, link, reason, "error" if is_sure else "warning")

    def _without_models(self, link: Link, reason: str) -> _Verdict:
        """`ibnetdiscover -p` and iblinkinfo give no models, so a slow link may be of older hardware."""
        if not _switches_do_better(link, _SPEED):
            return _Verdict("info", f"the link runs at {link.rate.speed}, as fast as any of its switch", _OLDER, True)
        return _fault(_SPEED, link, reason, "error" if link.b.node.is_switch else "warning")

    @cached_property
    def _departures(self) -> dict[Link, Departure[Any]]:
        racks = grouped((link for link in self.values if not link.b.node.is_switch), lambda link: link.a.node)
        # Racks are bought whole, so one whose hosts all run alike is a kind, whatever they are called.
        alike = {
            link: rack for rack, links in racks.items() if len({*map(self.values.get, links)}) == 1 for link in links
        }
        return departures(self.values, alike.get, adapter_named_like, ends_named_like)

    @cached_property
    def _best_by_name(self) -> dict[Hashable, Any]:
        kinds = grouped(self.values, adapter_named_like)
        return {kind: max(self.values[link] for link in links) for kind, links in kinds.items() if kind}

    @cached_property
    def _name_counts(self) -> Counter[Hashable]:
        return Counter(map(ends_named_like, self.values))

    def _is_of_its_own_kind(self, link: Link) -> bool:
        """Whether it alone has its name's pattern, among hosts whose names come in families."""
        counts, name = self._name_counts, ends_named_like(link)
        return name is not None and counts[name] == 1 and 2 * len(counts) <= counts.total()

    def _has_better_namesake(self, link: Link) -> bool:
        value = self.values[link]
        return bool(value < self._best_by_name.get(adapter_named_like(link), value))


def _known(value: Any) -> bool:
    return value is not None and getattr(value, "data_gbps", 1) > 0


def _enabled(aspect: _Aspect, link: Link) -> Any:
    """The best that both ends enable, if that is known."""
    near, far = link.a.status, link.b.status
    return _best(aspect, near, far) if near and far else None


@cache
def _best(aspect: _Aspect, near: LinkStatus, far: LinkStatus) -> Any:
    return max(aspect.enabled(near) & aspect.enabled(far), default=None)


def _narrowest(link: Link) -> int:
    """The fewest lanes that anyone builds a link of this speed with."""
    speed = link.rate.speed or SDR
    if speed >= XDR:
        return 1
    return 2 if speed >= HDR else 4


def _switches(link: Link) -> str:
    return "both switches have" if link.b.node.is_switch else "its switch has"


def _switches_do_better(link: Link, aspect: _Aspect) -> bool:
    value = aspect.of(link.rate)
    switches = [end.node for end in link if end.node.is_switch]
    return bool(switches) and all(_has_better_link(switch, aspect, value) for switch in switches)


@shared
def _has_better_link(switch: Node, aspect: _Aspect, value: Any) -> bool:
    """SHARP's link has no cable, and shows nothing of the ports."""
    others = (aspect.of(port.rate) for port in switch.ports.values() if not port.serves_sharp)
    return any(other and other > value for other in others)


def _is_split(port: Port) -> bool:
    if not port.node.is_switch or port.node.num_ports not in SPLIT_READY:
        return False
    if port.number % 2 == 0:
        return True  # a port that is not split has the odd number
    other_half = port.node.ports.get(port.number + 1)
    if other_half and other_half.is_linked:
        return True
    return port.status is not None and max(port.status.widths_enabled, default=0) == 2
