// The map's controls: folding, zoom, and following the selection.
if (data.map.rows.length) {
  const { place, shrinkFor, foldOf, isSwitch } = mapLayout;
  const ZOOMS = [0.5, 0.7, 1, 1.4, 2], MOST_OPENED_AT_ONCE = 4, MOST_LISTED = 200, MOST_ABSENT = 12;
  const open = new Set();
  let zoom = 1, shrink = 1, room = 0, layout, chosen;

  const canvas = el("div", { class: "map-canvas" });
  const extent = el("div", { class: "map-extent" }, canvas);
  const view = el("div", { class: "map-view" }, extent);
  const more = el("div", { class: "map-list" });
  const tray = el("div", { class: "map-list map-tray" });
  const foldAll = el("button", { hidden: !data.map.folds.length, onclick: closeAll }, "Fold all");
  const zoomOut = el("button", { "aria-label": "Zoom out", onclick: () => zoomBy(-1) }, "−");
  const zoomIn = el("button", { "aria-label": "Zoom in", onclick: () => zoomBy(1) }, "+");
  const remarks = {
    tree: "Select a switch to see its own cables.",
    ring: "The switches form no tree, and are in the order of their cables.",
    grid: "The switches form no tree. Neighbours lie side by side where they can.",
  };
  const key = [["error", "error"], ["warning", "warning"], ["unknown", "not read"]].map(([state, meaning]) =>
    el("span", { class: state }, el("b", {}, SIGNS[state]), ` ${meaning}`));
  redraw(byId("map"),
    el("div", { class: "bar" }, el("h2", {}, "Map"), el("span", { class: "quiet" }, remarks[data.map.kind]),
      el("span", { class: "map-controls" }, foldAll, zoomOut, zoomIn)),
    view, tray, more, absentDevices(),
    el("p", { class: "map-key quiet" }, key, el("span", {}, "╌ missing"), !mapLayout.namesHosts && el("span", {}, "▪ host port")));

  function absentDevices() {
    const { absent } = data.map;
    if (!absent.length) return null;
    return el("div", { class: "map-list" }, el("span", { class: "quiet" }, "Planned, and not found:"),
      absent.slice(0, MOST_ABSENT).map(([name, id]) =>
        el("button", { class: "map-absent", onclick: () => select("finding", id) }, name)),
      absent.length > MOST_ABSENT && el("span", { class: "quiet" }, `and ${number(absent.length - MOST_ABSENT)} more in the findings`));
  }

  // Lists the cables of a mark that stands for several.
  function offer(items, shown = MOST_LISTED) {
    const entries = items.slice(0, shown).map((item) => {
      const severity = worstOf(item.ids);
      return el("button", { class: severity, onclick: () => select(item.kind, item.id) }, el("b", {}, SIGNS[severity]), ` ${item.name}`);
    });
    redraw(tray, entries,
      items.length > shown && el("button", { onclick: () => offer(items, items.length) }, `Show all ${number(items.length)}`),
      el("button", { onclick: () => redraw(tray) }, "Close"));
    entries[0].focus();
  }

  const byKey = (name) => canvas.querySelector(`[data-key="${name}"]`);

  function draw() {
    const focused = canvas.contains(document.activeElement) && document.activeElement.dataset.key;
    room = view.clientWidth;
    shrink = shrinkFor(room);
    layout = place(Math.floor(room / shrink), open, (node) => mapPicture.hasMarks(node, chosen));
    const { elements, crowded } = mapPicture.draw(layout, chosen, { toggle, offer });
    redraw(canvas, elements);
    redraw(more, crowded.length > 0 &&
      el("button", { onclick: () => offer(crowded) }, `List ${counted(crowded.length, "cable")} with no room for a mark`));
    foldAll.disabled = !open.size;
    scale();
    if (focused) byKey(focused)?.focus({ preventScroll: true });
  }

  function scale() {
    canvas.style.cssText = `width:${layout.width}px;height:${layout.height}px;transform:scale(${zoom * shrink})`;
    extent.style.cssText = `width:${layout.width * zoom * shrink}px;height:${layout.height * zoom * shrink}px`;
    zoomOut.disabled = zoom === ZOOMS[0];
    zoomIn.disabled = zoom === ZOOMS.at(-1);
  }

  function isInView(element) {
    const inner = element.getBoundingClientRect(), outer = view.getBoundingClientRect();
    return inner.top >= outer.top && inner.bottom <= outer.bottom && inner.left >= outer.left && inner.right <= outer.right;
  }

  // Scrolls the map alone: the page stays where its reader is.
  function bringIntoView(element) {
    if (!element || isInView(element)) return;
    const inner = element.getBoundingClientRect(), outer = view.getBoundingClientRect();
    view.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y + inner.height / 2 - outer.y - outer.height / 2);
  }

  const chosenElement = () => canvas.querySelector(".map-mark.chosen, .map-host.chosen") ?? canvas.querySelector("button.chosen");

  // The middle stays in the middle, and a selection that was in view stays in view.
  function zoomBy(step) {
    const element = chosenElement(), wasInView = element && isInView(element);
    const middle = () => {
      const inner = extent.getBoundingClientRect(), outer = view.getBoundingClientRect();
      return [outer.x + view.clientWidth / 2 - inner.x, outer.y + view.clientHeight / 2 - inner.y];
    };
    const [x, y] = middle().map((distance) => distance / zoom);
    zoom = ZOOMS[ZOOMS.indexOf(zoom) + step];
    scale();
    const [nowX, nowY] = middle();
    view.scrollBy(x * zoom - nowX, y * zoom - nowY);
    if (wasInView) bringIntoView(element);
  }

  function toggle(part) {
    if (!open.delete(part.fold)) open.add(part.fold);
    draw();
    const { first } = layout.frames.find((frame) => frame.fold === part.fold && frame.tier === part.tier) ?? {};
    if (first) bringIntoView(byKey(`node ${first.node}`));
    bringIntoView(byKey(mapPicture.foldKey(part)));
  }

  function closeAll() {
    open.clear();
    draw();
  }

  onSelect((selected) => {
    const subjects = subjectsOf(selected);
    const homesOf = (node) => (isSwitch(node) ? [node] : cablesOf(node).map((cable) => cables.a[cable]));
    const switches = new Set(subjects.nodes.flatMap(homesOf).map((node) => nodes.box[node]));
    const isOneSwitch = switches.size === 1 && !subjects.cables.length && subjects.nodes.every(isSwitch);
    chosen = { nodes: new Set(subjects.nodes), cables: new Set(subjects.cables), switches };
    if (isOneSwitch) [chosen.only] = switches;
    const folds = new Set([...switches].map((node) => foldOf.get(node)).filter(Boolean));
    if (folds.size <= MOST_OPENED_AT_ONCE) for (const fold of folds) open.add(fold);
    if (!tray.contains(document.activeElement)) redraw(tray);
    draw();
    bringIntoView(chosenElement());
  });

  new ResizeObserver(() => requestAnimationFrame(() => {
    if (!view.clientWidth || view.clientWidth === room) return;
    draw();
    bringIntoView(chosenElement());
  })).observe(view);
}
