"""How soon the report's page opens in Chromium, and answers a search and a choice."""

from __future__ import annotations

import shutil
import statistics
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.fattree import fattree
from benchmarks.measure import IBMAD, timed

_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_TIMED = """async (text) => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const input = document.getElementById("search");
  const start = performance.now();
  input.focus();
  input.value = text;
  input.dispatchEvent(new Event("input"));
  await painted();
  const searched = performance.now();
  document.querySelector("#results [role=option]").click();
  await painted();
  return [searched - start, performance.now() - searched];
}"""


def _visit(browser: Browser, file: Path) -> tuple[float, float, float]:
    """The milliseconds to open it, of the slowest search, and of the slowest choice."""
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(file.as_uri())
    page.evaluate(_PAINTED)
    opening = 1000 * (time.perf_counter() - start)
    # Each matches much, and the first also waits for the index to be made.
    queries = ("1", page.evaluate("nodes.guid[0].slice(0, 6)"), "l")
    searches, choices = zip(*(page.evaluate(_TIMED, query) for query in queries), strict=True)
    page.close()
    return opening, max(searches), max(choices)


def measure(folder: Path, dumps: list[Path], repeats: int) -> None:
    print("the report's page in Chromium", flush=True)
    (full := folder / "fattree-56").write_text(fattree(56))
    file = folder / "page.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for dump in (*dumps, full):
            timed([IBMAD, "audit", "--from", dump, "--html", file], statuses=(0, 1, 2, 3))
            visits = [_visit(browser, file) for _ in range(repeats)]
            opening, search, choice = map(statistics.median, zip(*visits, strict=True))
            times = f"opens in {opening:,.0f} ms, searches in {search:,.0f} ms, shows a match in {choice:,.0f} ms"
            print(f"  {dump.name}: {file.stat().st_size / 2**20:.1f} MiB; {times}", flush=True)
