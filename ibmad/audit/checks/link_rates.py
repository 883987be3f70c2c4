"""link-width and link-speed.

A link is held against, in this order: its own earlier rate, the expected rate, what its ends can do, and its peers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Generic, NamedTuple, TypeVar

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
from ibmad.text import counted, listed, without_keys
from ibmad.wire.rates import FDR10, HDR, NO_RATE, QDR, SDR, XDR, LinkStatus, Rate, Speed

SPLIT_READY = (80, 81, 128, 129)
"""The port counts of Quantum and Quantum-2 in split mode, where port n becomes ports 2n - 1 and 2n."""


_SETTINGS = "One end enables no more than this: check the ports' settings, and what the cable is rated for."
_BUILT_SO = "That is right if the cable or an adapter is made for no more. If not, reseat the cable."
_OLDER = "The file gives no models: that is right if the switch is an older one."
_HALF_WIDTH = "That is right for a split port or a half-width adapter, such as HDR100."
_MAY_BE_HALF = (
    "A half-width adapter, such as HDR100, looks the same, and --inventory would tell. If it is one, give "
    "--expect HOST=2x. If not, reseat the cable at both ends, and replace it if that does not help."
)


V = TypeVar("V", int, Speed)
"""A count of lanes, or a lane's speed."""


class _Aspect(NamedTuple, Generic[V]):
    check: str
    of: Callable[[Rate], V | None]
    enabled: Callable[[LinkStatus], frozenset[V]]
    spell: Callable[[V], str]
    measure: Callable[[V], Measure]


_WIDTH = _Aspect[int](
    "link-width",
    of=lambda rate: rate.width or None,
    enabled=lambda status: status.widths_enabled,
    spell=lambda lanes: f"{lanes}x",
    measure=lambda lanes: Measure(WIDTH, lanes, less_is_worse=True),
)
_SPEED = _Aspect[Speed](
    "link-speed",
    of=lambda rate: rate.speed if rate.speed and rate.speed.data_gbps else None,
    enabled=lambda status: status.speeds_enabled,
    spell=str,
    measure=lambda speed: Measure(SPEED, speed.data_gbps, less_is_worse=True),
)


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
    """Find links that run on too few lanes.

    A link is an error if it is narrower than at the start of `--interval` or in `--baseline` and carries less for it,
    or if it is narrower than `--expect` or the plan says. One that has the width of its host's rule or of the plan
    passes. Any other is held against what both ends enable and against its peers, as `link-speed` describes, with two
    additions:

    - A link that is narrower than anyone builds is an error, if its ends, its peers or its switches do better. The
      fewest lanes are 4 below HDR, 2 at HDR and NDR, and 1 at XDR.
    - A 2x link at HDR or above, or one that is reported as fallen from such a speed, is `info` if its port is split, an
      end enables only 2x, or its kind does the same. Otherwise it is a warning. It is an error if both ends enable
      more, and either links of like names are wider or it joins two switches and differs from its peers.

    On a switch in split mode (80 or 128 ports), a port counts as split if its number is even, its other half has a
    link, or it enables only 2x. We infer that a 100G adapter has a 200G one's device ID and may enable 4x, so only its
    PSID, which `--inventory` reads, tells it from a link that has lost lanes. An adapter whose PSID no wider peer has
    is `info`. Without PSIDs, so is one whose name is one of a kind, and the finding for any other says that it may be
    either.

    An acceptance can limit the width, as in `down to 2x`.
    """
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
    """Find links whose lanes run too slowly.

    A link is an error if it is slower than at the start of `--interval` or in `--baseline` and carries less for it, or
    if it is slower than `--expect` or the plan says. One that has the speed of its host's rule or of the plan passes.
    Any other is held against what both ends enable, and against its peers: the links between the same models and tiers.
    Names may split those into kinds, and a rack whose hosts all run alike is a kind of its own.

    - A link that is slower than its peers, alone or with a few others, is an error. It is a warning if only one peer is
      faster, unless both its ends enable more.
    - Links that are slower together with a quarter of their peers are one `info`. They are a warning if both ends
      enable more, and an error if links of like names also do better.
    - A link without peers is an error if both ends enable more. In a file that does not say what they enable, it is a
      warning if it joins two switches that both have faster links. Otherwise it is not checked.
    - In a file without models, a slow link may be older hardware. It is an error between two switches that both have
      faster links, a warning for a host whose switch has, and otherwise `info`.

    `--expect [HOSTS=]RATE` is repeatable, and width and speed each come from the most specific rule that states them. A
    host's rule wins over a switch's, both win over the plan, and that over a general rule. Ties go to the rule that
    matches fewer nodes, then to one without `*` or `?`, then to the later one. A rule that matches nothing is listed as
    not checked.

    An acceptance can limit the speed, as in `down to EDR`.
    """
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


def _judged(aspect: _Aspect[V], fabric: Fabric, options: AuditOptions) -> Results:
    expected = expectations(fabric, options)
    for hosts in expected.unmatched:
        yield UnmatchedRule(aspect.check, f"a rate is expected of {without_keys(hosts)}, which matches no node")
    told = left_to_plane(fabric, options)[aspect.check]
    if options.plan and (unread := {notes.unread_rate for _, notes in options.plan.notes} - {""}):
        yield NotChecked(aspect.check, f"the plan has rates that are not understood: {listed(sorted(unread), 3)}")
    rates, earlier = _rates_by_place(fabric, options), _faster_before(fabric, options)
    places = [_Place(aspect, each, earlier, expected) for each in rates]
    top = max((place.top for place in places if place.values), default=None)
    verdicts, alone = dict[tuple[_Verdict, V], list[Link]](), 0
    for place in places:
        for link, value in place.values.items():
            if verdict := place.verdict(link, value):
                if link.a not in told:
                    verdicts.setdefault((verdict, value), []).append(link)
            elif len(place.values) == 1 and top and value < top:
                alone += not (_enabled(aspect, link) or aspect.of(expected.of(link)))
    for (verdict, value), links in verdicts.items():
        yield from _findings(aspect.check, verdict, aspect.measure(value), links)
    if alone:
        yield NotChecked(aspect.check, f"{counted(alone, 'link runs', 'links run')} below others, with no peers")
    if unknown := sum(map(len, rates)) - sum(len(place.values) for place in places):
        yield NotChecked(aspect.check, f"it is unknown for {unknown:,} of the links")


def _findings(check: str, verdict: _Verdict, measure: Measure, links: list[Link]) -> list[Finding]:
    severity, what, advice, of_class = verdict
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


class _Place(Generic[V]):
    """Judges one aspect of links that are peers."""

    def __init__(
        self, aspect: _Aspect[V], rates: dict[Link, Rate], earlier: dict[Link, tuple[Rate, str]], expected: Expectations
    ) -> None:
        self.aspect: _Aspect[V] = aspect
        self._rates, self._earlier, self._expected = rates, earlier, expected
        known = {rate: value for rate in set(rates.values()) if (value := aspect.of(rate))}
        self.values: dict[Link, V] = {link: known[rate] for link, rate in rates.items() if rate in known}

    @cached_property
    def top(self) -> V:
        return max(self.values.values())

    def verdict(self, link: Link, value: V) -> _Verdict | None:
        aspect, expected = self.aspect, self._expected
        if link in self._earlier:
            rate, when = self._earlier[link]
            if (was := aspect.of(rate)) and value < was:
                return self._fault(link, f"it ran at {aspect.spell(was)} {when}")
        if expected:
            if (least := aspect.of(expected.of(link))) and value < least:
                return self._fault(link, f"{aspect.spell(least)} is expected")
            if value == aspect.of(expected.meant_for(link)):
                return None
        return self._against_ends_and_peers(link, value)

    def _fault(self, link: Link, reason: str, severity: Severity = "error") -> _Verdict:
        value = self.values[link]
        advice = _SETTINGS if value == _enabled(self.aspect, link) else RESEAT
        return _Verdict(severity, f"the link runs at {self.aspect.spell(value)}, but {reason}", advice)

    @cached_property
    def _speeds(self) -> _Place[Speed]:
        return _Place(_SPEED, self._rates, self._earlier, self._expected)

    def _is_narrow(self, link: Link, lanes: int) -> bool:
        """Whether nobody builds such a link. One that has lost its speed is judged by the speed that it should have."""
        speed = link.rate.speed or SDR
        if lanes >= _narrowest(speed):
            return False
        verdict = self._speeds.verdict(link, speed) if link in self._speeds.values else None
        if verdict is None or verdict.severity == "info":
            return True
        was, _ = self._earlier.get(link, (NO_RATE, ""))
        due = _enabled(_SPEED, link) or was.speed or self._expected.of(link).speed or self._speeds.top
        return lanes < _narrowest(due)

    def _against_ends_and_peers(self, link: Link, value: V) -> _Verdict | None:
        aspect, spell = self.aspect, self.aspect.spell
        enabled = _enabled(aspect, link)
        if value == enabled == self.top:
            return None  # as nearly every link is
        could_be = enabled or aspect.of(link.a.could_be or link.b.could_be or NO_RATE) or value
        is_narrow = isinstance(value, int) and self._is_narrow(link, value)
        is_half = value == 2 and not is_narrow
        is_below_ends = value < could_be
        if isinstance(value, int) and not enabled and not is_narrow:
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
            return self._fault(link, reason)
        if is_half:
            return self._half(link, reason, is_odd=is_odd)
        if is_below_ends and (is_odd or (enabled and (len(self.values) == 1 or self._has_better_namesake(link)))):
            return self._fault(link, reason)
        if is_below_ends:
            return _Verdict("warning", f"the link runs at {spell(value)}, but {reason}", _BUILT_SO, of_class=True)
        if not is_odd:
            return _Verdict("info", f"the link runs at {spell(value)}, below others in its place", _BUILT_SO, True)
        if isinstance(value, Speed) and not all(end.node.device_id for end in link):
            return self._without_models(link, reason)
        return self._fault(link, reason, "error" if departure and departure.agreeing > 1 else "warning")

    def _against_its_switches(self, link: Link, *, is_narrow: bool) -> _Verdict | None:
        """For a link that no peer does better than, in a file that does not say what its ends enable."""
        is_lone_trunk = isinstance(self.top, Speed) and len(self.values) == 1 and link.b.node.is_switch
        if not (is_narrow or is_lone_trunk) or not self._switches_do_better(link):
            return None
        if is_narrow:
            return self._fault(link, f"{_switches(link)} wider links")
        return self._fault(link, f"{_switches(link)} faster links", "warning")

    def _switches_do_better(self, link: Link) -> bool:
        switches = [end.node for end in link if end.node.is_switch]
        return bool(switches) and all(_has_better_link(switch, self.aspect, self.values[link]) for switch in switches)

    def _half(self, link: Link, reason: str, *, is_odd: bool) -> _Verdict:
        """A 100G adapter has the device ID of a 200G one and may enable 4x, so the ends alone prove nothing."""
        is_host, enabled = not link.b.node.is_switch, _enabled(_WIDTH, link)
        enables_more = enabled is not None and enabled > 2
        is_other_card = self._is_other_card(link) if is_host else False
        if is_host:
            is_own_kind = self._is_of_its_own_kind(link) if is_other_card is None else is_other_card
            is_fault = is_odd and enabled != 2 and not is_own_kind
        else:
            is_fault = is_odd or enables_more
        if not is_fault or any(map(_is_split, link)):
            return _Verdict("info", "the link runs at 2x", _HALF_WIDTH, of_class=True)
        is_sure = enables_more and (self._has_better_namesake(link) or (is_odd and not is_host))
        fault = self._fault(link, reason, "error" if is_sure else "warning")
        return fault._replace(advice=_MAY_BE_HALF) if is_other_card is None else fault

    def _is_other_card(self, link: Link) -> bool | None:
        """Whether no adapter with a wider link has this one's PSID. None where the PSIDs do not tell."""
        psid, wider = _psid(link), self._widest_psids
        if psid and psid in wider:
            return False
        return True if psid and wider else None

    @cached_property
    def _widest_psids(self) -> set[str]:
        return {psid for link, value in self.values.items() if value == self.top and (psid := _psid(link))}

    def _without_models(self, link: Link, reason: str) -> _Verdict:
        """`ibnetdiscover -p` and iblinkinfo give no models, so a slow link may be of older hardware."""
        if not self._switches_do_better(link):
            return _Verdict("info", f"the link runs at {link.rate.speed}, as fast as any of its switch", _OLDER, True)
        return self._fault(link, reason, "error" if link.b.node.is_switch else "warning")

    @cached_property
    def _departures(self) -> dict[Link, Departure[V]]:
        racks = grouped((link for link in self.values if not link.b.node.is_switch), lambda link: link.a.node)
        # Racks are bought whole, so one whose hosts all run alike is a kind, whatever they are called.
        alike: dict[Link, Hashable] = {}
        for rack, links in racks.items():
            if len({self.values[link] for link in links}) == 1:
                alike |= dict.fromkeys(links, rack)
        return departures(self.values, alike.get, adapter_named_like, ends_named_like)

    @cached_property
    def _best_by_name(self) -> dict[Hashable, V]:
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
        return value < self._best_by_name.get(adapter_named_like(link), value)


def _psid(link: Link) -> str | None:
    hardware = link.b.node.hardware
    return hardware.psid if hardware else None


def _enabled(aspect: _Aspect[V], link: Link) -> V | None:
    """The best that both ends enable, if that is known."""
    near, far = link.a.status, link.b.status
    return _best(aspect, near, far) if near and far else None


@cache
def _best(aspect: _Aspect[V], near: LinkStatus, far: LinkStatus) -> V | None:
    return max(aspect.enabled(near) & aspect.enabled(far), default=None)


def _narrowest(speed: Speed) -> int:
    """The fewest lanes that anyone builds a link of this speed with."""
    if speed >= XDR:
        return 1
    return 2 if speed >= HDR else 4


def _switches(link: Link) -> str:
    return "both switches have" if link.b.node.is_switch else "its switch has"


@shared
def _has_better_link(switch: Node, aspect: _Aspect[V], value: V) -> bool:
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
