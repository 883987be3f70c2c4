"""The map, in Chromium, on generated fabrics."""

from itertools import product
from pathlib import Path

import pytest

from tests.support.clusters import Cluster, rail_fabric, three_tier, two_tier
from tests.support.world import World, command
from tests.support.xdr import xdr_fabric

MIDDLE = """() => {
  const view = document.querySelector(".map-view").getBoundingClientRect();
  const canvas = document.querySelector(".map-canvas").getBoundingClientRect();
  return [(view.x + view.width / 2 - canvas.x) / canvas.width, (view.y + view.height / 2 - canvas.y) / canvas.height];
}"""
WIRE_ENDS = """(wire) => {
  const line = wire.cloneNode();
  line.setAttribute("d", "M" + wire.getAttribute("d").split("M")[1]);
  const tiles = [...document.querySelectorAll(".map-switch, .map-fold")];
  return [0, line.getTotalLength()].map((length) => {
    const { x, y } = line.getPointAtLength(length);
    const holds = (tile) => Math.abs(tile.offsetLeft + tile.offsetWidth / 2 - x) <= tile.offsetWidth / 2 + 1 &&
      Math.abs(tile.offsetTop + tile.offsetHeight / 2 - y) <= tile.offsetHeight / 2 + 1;
    return tiles.find(holds).querySelector("span").textContent;
  });
}"""


@pytest.fixture
def draw(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)

    def draw(text, *args, width=1280, fragment=""):
        Path("fabric.txt").write_text(text)
        command("audit", "--from", "fabric.txt", "--html", "page.html", *args)
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(Path("page.html").resolve().as_uri() + fragment)
        return page

    yield draw
    page.close()
    assert problems == []


def torus(*sizes):
    cluster = Cluster()
    places = list(product(*map(range, sizes)))
    switches = {place: cluster.switch("sw-" + "-".join(map(str, place)), 8) for place in places}
    for number, (place, switch) in enumerate(switches.items()):
        cluster.host(f"node{number}", [switch.port(1)])
        for axis, size in enumerate(sizes):
            ahead = (*place[:axis], (place[axis] + 1) % size, *place[axis + 1 :])
            cluster.connect(cluster.spare_port(switch), cluster.spare_port(switches[ahead]))
    return cluster


def slow(*ports):
    for port in ports:
        port.rate = port.peer.rate = port.rate._replace(width=1)


def texts(page, selector):
    return page.locator(f"#map {selector}").all_text_contents()


def wires(page, selector=""):
    return sorted(sorted(wire.evaluate(WIRE_ENDS)) for wire in page.locator(f".map-wire{selector}").all())


def is_in_view(page, selector):
    view, box = page.locator(".map-view").bounding_box(), page.locator(selector).first.bounding_box()
    sides = (("x", "width"), ("y", "height"))
    return all(view[at] <= box[at] <= view[at] + view[size] - box[size] for at, size in sides)


def selected_cable(page):
    return page.evaluate(
        "selection.kind === 'cable' && [cables.a, cables.b].map((end) => nodes.name[end[selection.id]])"
    )


def test_three_captioned_tiers_with_a_management_switch_below_the_core(draw):
    cluster = three_tier()
    spine, leaf = cluster.switch("mgmt-spine", 4), cluster.switch("mgmt-leaf", 4)
    cluster.connect(spine.port(1), leaf.port(1))
    cluster.host("ufm", [leaf.port(2)])
    for core in cluster.cores[:2]:
        cluster.connect(cluster.spare_port(spine), cluster.spare_port(core))
    page = draw(cluster.text())
    assert texts(page, ".map-caption") == ["Core 8", "Spine 17", "Leaf 17"]
    assert texts(page, ".map-switch") == []
    assert texts(page, ".map-fold span")[:5] == [*(f"▸ Core group {n}" for n in range(1, 5)), "▸ Pod 1"]


def test_a_fold_shows_its_worst_state_and_opens_by_a_key(draw):
    cluster = three_tier()
    slow(cluster.uplinks([cluster["leaf09"]])[0])
    page = draw(cluster.text())
    assert set(texts(page, ".map-fold:not(.sound) span")) == {"▸ Pod 3"}
    page.locator(".map-fold:not(.sound)").last.press("Enter")
    assert texts(page, ".map-switch span") == [f"{tier}{n:02}" for tier in ("spine", "leaf") for n in range(9, 13)]
    page.keyboard.press("Enter")
    assert texts(page, ".map-switch") == []


def test_a_director_is_folded_even_in_a_small_fabric(draw):
    cluster = two_tier(leaves=3, spines=2)
    for blade, chips in (("L", cluster.leaves), ("S", cluster.spines)):
        for number, chip in enumerate(chips, 1):
            chip.description = f"MF0;core1:MCS8500/{blade}{number:02}/U1"
    page = draw(cluster.text())
    assert texts(page, ".map-fold span") == ["▸ core1", "▸ core1"]
    page.locator(".map-fold").first.click()
    assert texts(page, ".map-switch span") == ["S01/U1", "S02/U1", "L01/U1", "L02/U1", "L03/U1"]


def test_a_host_found_by_search_opens_its_pod(draw):
    page = draw(three_tier(pods=12).text())
    page.locator("input[type=search]").first.fill("node190")
    page.keyboard.press("Enter")
    assert texts(page, ".map-switch.chosen span") == ["leaf48"]
    assert is_in_view(page, ".map-mark.chosen")


def test_rails_fold_by_unit(draw):
    page = draw(rail_fabric(units=4, rails=8, hosts=4).text())
    assert texts(page, ".map-fold span") == [f"▸ Unit {n}, 8 rails" for n in range(1, 5)]


def test_long_labels_keep_what_tells_them_apart(draw):
    cluster = two_tier()
    for number, leaf in enumerate(cluster.leaves):
        leaf.description = f"datacentre-north-hall2-rack{number}-infiniband-leaf-switch"
    page = draw(cluster.text())
    assert texts(page, ".map-switch span")[4:] == [f"…rack{number}-…" for number in range(6)]


def test_a_selected_switch_shows_its_own_cables(draw):
    page = draw(two_tier(leaves=20, spines=4).text())
    assert wires(page) == []
    page.locator(".map-switch", has_text="leaf17").click()
    assert wires(page) == [["leaf17", f"spine0{n}"] for n in range(1, 5)]


def test_a_spines_host_and_a_loopback_are_at_their_own_switches(draw):
    cluster = two_tier(leaves=3, spines=2, hosts=4)
    cluster.host("ufm", [cluster.spare_port(cluster.spines[1])])
    leaf = cluster.leaves[0]
    cluster.connect(leaf.port(leaf.num_ports), leaf.port(leaf.num_ports - 1))
    page = draw(cluster.text())
    host = page.locator(".map-host", has_text="ufm").bounding_box()
    spine = page.locator(".map-switch", has_text="spine02").bounding_box()
    assert host["y"] == pytest.approx(spine["y"] + spine["height"], abs=1)
    assert spine["x"] < host["x"] < spine["x"] + spine["width"]
    assert wires(page, ":not(.sound)") == [["leaf01", "leaf01"]]


@pytest.mark.parametrize("width", [375, 1280])
def test_a_mark_selects_its_very_cable_within_a_group(draw, width):
    cluster = two_tier(leaves=12, spines=4)
    slow(*(cluster.uplinks([leaf])[0] for leaf in cluster.leaves[:4]))
    page = draw(cluster.text(), width=width)
    for leaf in cluster.leaves[:4]:
        page.locator(f".map-mark[title*={leaf.name}]").click()
        assert sorted(selected_cable(page)) == [leaf.name, "spine01"]
    assert page.evaluate("document.querySelector('.map-view').scrollWidth") <= width


def test_a_mark_of_many_cables_lists_them_for_the_keyboard(draw):
    cluster = two_tier(leaves=20, spines=4)
    slow(*(cluster.uplinks([leaf])[0] for leaf in cluster.leaves[:9]))
    page = draw(cluster.text())
    page.locator(".map-mark").press("Enter")
    assert len(texts(page, ".map-tray button:has(b)")) == 9
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert sorted(selected_cable(page)) == ["leaf02", "spine01"]


def test_a_selection_in_the_url_opens_its_fold_and_stays_in_view_on_zoom(draw):
    cluster = three_tier(pods=12)
    page = draw(cluster.text(), width=600, fragment=f"#node={cluster['leaf47'].guid:#018x}")
    assert texts(page, ".map-switch.chosen span") == ["leaf47"]
    for _ in range(2):
        assert is_in_view(page, ".map-switch.chosen")
        page.get_by_label("Zoom in").click()
    assert is_in_view(page, ".map-switch.chosen")


def test_zoom_keeps_the_middle(draw):
    page = draw(three_tier(pods=12).text(), width=600)
    page.evaluate("document.querySelector('.map-view').scrollTop = 200")
    before = page.evaluate(MIDDLE)
    page.get_by_label("Zoom in").click()
    assert page.evaluate(MIDDLE) == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("sizes", [(7,), (4, 4), (5, 6)])
def test_a_ring_or_torus_has_no_tiers_and_lies_as_built(draw, sizes):
    cluster = torus(*sizes)
    page = draw(cluster.text())
    assert texts(page, ".map-caption") == []
    assert texts(page, ".map-switch span") == [node.name for node in cluster.nodes if node.is_switch]
    assert page.locator(".map-wire").count() == len(sizes) * len(cluster.hosts)


def test_what_did_not_answer_is_hatched(show):
    world = World(two_tier(leaves=3, spines=2, hosts=4).text())
    world["node006 mlx5_0"].silent = True
    page = show(world)
    assert texts(page, ".unread") == ["? 1 unread"]
    assert texts(page, ".map-switch.unknown span") == ["leaf02"]


def test_an_xdr_switch_is_one_tile(draw):
    assert texts(draw(xdr_fabric()), ".map-caption") == ["Spine 2", "Leaf 2"]


def test_what_is_planned_and_absent_is_dashed(draw):
    cluster = two_tier(leaves=3, spines=2, hosts=4)
    Path("plan.txt").write_text(cluster.text())
    cluster.remove(cluster["node001 mlx5_0"])
    cluster.cut(cluster.uplinks()[0])
    page = draw(cluster.text(), "--plan", "plan.txt")
    assert wires(page, ".missing") == [["leaf01", "spine01"]]
    assert texts(page, ".map-absent") == ["node001 mlx5_0"]
    page.locator(".map-absent").click()
    assert "node001" in page.evaluate("findings[selection.id].where + findings[selection.id].what")
