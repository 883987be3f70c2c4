"""The page in Chromium, and the graph in Graphviz."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.fattree import fattree
from tests.support.outside import need
from tests.support.world import World

NASTY = '</title></svg><script>document.title="x"</script>"\\N&lt;'


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])


@pytest.fixture
def show(browser):
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def show(world, *args):
        world.run("audit", "--html", "page.html", *args)
        page.goto(Path("page.html").resolve().as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def checks(page):
    return page.locator("#findings tbody tr:visible .check").all_inner_texts()


def test_findings_sort_and_filter(show, demo):
    page = show(demo)
    assert page.inner_text("h1") == "CRITICAL"
    assert "simulated" in page.inner_text("header")
    worst_first = checks(page)
    assert worst_first == [
        "link-width",
        "link-speed",
        "shape-missing",
        "port-errors",
        "counter-saturated",
        "rail-miswired",
    ]
    page.click("th:has-text('Check')")
    assert checks(page) == sorted(worst_first)
    page.click("th:has-text('Check')")
    assert checks(page) == sorted(worst_first, reverse=True)
    page.fill("#filter", "LEAF03")
    assert checks(page) == ["link-speed"]
    page.click("#all")
    page.select_option("#severity", "warning")
    assert set(checks(page)) == {"port-errors", "counter-saturated", "rail-miswired"}


def test_the_map_has_tiers_and_marks_the_bad_cables(show, demo):
    page = show(demo)
    tops = [
        page.locator(f"#map text:text-is('{name}')").bounding_box()["y"] for name in ("spine01", "leaf01", "node01")
    ]
    assert tops == sorted(set(tops))
    mark = page.locator(".mark.error", has_text="leaf02 port 11")
    box = mark.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert checks(page) == ["link-width"]
    assert page.locator(".mark:not(.dim)").count() == 1


def test_a_name_stays_text(show, demo):
    demo["node11"].description = demo["leaf03"].description = NASTY.encode()
    page = show(demo)
    assert page.title().startswith("CRITICAL")
    assert page.locator("script").count() == 1
    assert NASTY in page.inner_text("#findings")


def test_a_healthy_fabric_and_one_that_was_not_read(show, small):
    assert show(small).inner_text("h1") == "OK"
    for node in small.network.nodes:
        node.silent = True
    assert show(small).inner_text("h1") == "UNKNOWN"


def test_a_large_fabric_makes_a_small_page(show):
    page = show(World(fattree(26)), "--expect", "4xNDR")
    assert checks(page) == ["link-speed"]
    assert page.locator("circle").count() == 4394
    assert Path("page.html").stat().st_size < 3_000_000


def test_graphviz_reads_the_graph_and_a_name_stays_text(demo):
    need("dot")
    demo["node11"].description = NASTY.encode()
    text = demo.run("discover", "--dot").out
    graph = json.loads(subprocess.run(["dot", "-Tjson"], input=text, capture_output=True, text=True, check=True).stdout)
    drawn = [step["text"] for item in graph["objects"] for step in item.get("_ldraw_", ()) if "text" in step]
    assert (len(drawn), len(graph["edges"]), NASTY in drawn) == (42, 47, True)
