// Draws the map's tiles, wires and marks, for a layout and a selection.

const mapPicture = (() => {
  const { route, isSwitch, hostsOn, silentLinks, namesHosts, tileWidth, dotsInLine, DOT, HOST_LINE } = mapLayout;
  const MOST_BUNDLES = 160, MOST_IN_A_MESH = 2000, MOST_MARKS = 48, MOST_IN_A_TRUNK = 6,
    MOST_SIDE_BY_SIDE = 3, MARK = 26;
  const unread = new Set(data.map.unread);
  const ends = (cable) => [nodes.box[cables.a[cable]], nodes.box[cables.b[cable]]];
  const isTrouble = (id) => findings[id].severity !== "info" && !findings[id].accepted;
  const troubleOn = (cable) => findingsOfCable(cable).filter(isTrouble);
  const position = (x, y, width, height) => `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
  const cableName = (cable) =>
    ["a", "b"].map((side) => `${nodes.label[cables[side][cable]]} port ${cables[`${side}Port`][cable]}`).join(" to ");

  // By switch: the findings on it and on its hosts.
  const troubleAt = new Map();
  for (const [node, ids] of findingsByNode) {
    const homes = isSwitch(node) ? [nodes.box[node]] : cablesOf(node).map((cable) => ends(cable)[0]);
    for (const home of homes) for (const id of ids.filter(isTrouble)) addTo(troubleAt, home, id);
  }
  const hostTrouble = (cable) => findingsOfNode(cables.b[cable]).filter(isTrouble);
  const switchCables = [...cables.a.keys()].filter((cable) => isSwitch(cables.b[cable]));

  // What a mark stands for: a cable, or the finding of a cable that is not there.
  const cableItem = (cable, ids) => ({ kind: "cable", id: cable, name: cableName(cable), ids });
  const missing = findings.flatMap((finding, id) => {
    const isMissing = finding.check.includes("missing") && finding.nodes?.length === 2 && !finding.cables.length;
    if (!isMissing || !isTrouble(id) || !finding.nodes.every(isSwitch)) return [];
    return [{ kind: "finding", id, name: `missing: ${finding.where}`, ids: [id], ends: finding.nodes }];
  });

  function hostItems(node, chosen) {
    if (namesHosts) return [];
    const marked = hostsOn(node).filter((cable) => hostTrouble(cable).length || chosen.nodes.has(cables.b[cable]));
    return marked.map((cable) => cableItem(cable, hostTrouble(cable)));
  }
  const hasMarks = (node, chosen) => silentLinks.has(node) || hostItems(node, chosen).length > 0;

  function mark(items, [x, y], chosen, offer) {
    const severity = worstOf(items.flatMap((item) => item.ids));
    const leadsToChosenHost = (cable) => !isSwitch(cables.b[cable]) && chosen.nodes.has(cables.b[cable]);
    const isChosen = items.some(({ kind, id }) => kind === "cable" && (chosen.cables.has(id) || leadsToChosenHost(id)));
    const [first] = items, isSingle = items.length === 1;
    const name = isSingle ? first.name : counted(items.length, "cable");
    return el("button", {
      class: `map-mark ${severity ?? "sound"}${isChosen ? " chosen" : ""}`,
      style: `left:${x}px;top:${y}px`,
      title: name,
      "aria-label": severity ? `${severity}: ${name}` : name,
      "data-key": `${first.kind} ${first.id}`,
      onclick: () => (isSingle ? select(first.kind, first.id) : offer(items)),
    }, SIGNS[severity] ?? "●", !isSingle && ` ${number(items.length)}`);
  }

  function namedHosts(tile, chosen) {
    return hostsOn(tile.node).map((cable, index) => {
      const host = cables.b[cable], severity = worstOf(hostTrouble(cable));
      const state = severity ?? (unread.has(host) ? "unknown" : "sound");
      return el("button", {
        class: `map-host ${state}${chosen.nodes.has(host) ? " chosen" : ""}`,
        style: position(tile.x + 10, tile.y + tile.height + index * HOST_LINE, tileWidth - 10, HOST_LINE),
        title: cableName(cable),
        "data-key": `node ${host} ${cable}`,
        onclick: () => (troubleOn(cable).length ? select("cable", cable) : select("node", host)),
      }, SIGNS[state] && el("b", {}, SIGNS[state]), el("span", {}, el("bdi", {}, nodes.label[host])));
    });
  }

  function hostDots(tile) {
    const paths = new Map();
    hostsOn(tile.node).forEach((cable, index) => {
      const x = tile.x + 5 + (index % dotsInLine) * DOT;
      const y = tile.y + tile.height + 3 + Math.floor(index / dotsInLine) * DOT;
      addTo(paths, worstOf(hostTrouble(cable)) ?? "sound", `M${x} ${y}h5v5h-5z`);
    });
    return [...paths].map(([state, squares]) => svg("path", { class: `map-dots ${state}`, d: squares.join("") }));
  }

  function marksUnder(tile, chosen, offer) {
    const items = hostItems(tile.node, chosen), silent = silentLinks.get(tile.node);
    const spot = (index) => [tile.x + 16 + index * (MARK + 2), tile.y + tile.marksAt + 13];
    const room = silent ? 1 : MOST_SIDE_BY_SIDE;
    const lists = items.length > room ? [items] : items.map((item) => [item]);
    const marks = lists.map((list, index) => mark(list, spot(lists.length === 1 ? index + 0.2 : index), chosen, offer));
    if (!silent) return marks;
    return [marks, el("button", {
      class: "map-silent unknown unread",
      style: position(tile.x + tileWidth - 72, tile.y + tile.marksAt + 2, 72, 24),
      title: `${counted(silent, "link")} whose far end did not answer`,
      onclick: () => select("node", tile.node),
    }, `? ${silent} unread`)];
  }

  const labelOf = (node) => data.map.labels[node];

  function tileButton(tile, chosen, isPeer, toggle) {
    const ids = [...new Set(tile.nodes.flatMap((node) => troubleAt.get(node) ?? []))];
    const isUnread = tile.nodes.some((node) => unread.has(node));
    const hidesUnread = isUnread || tile.nodes.some((node) => silentLinks.has(node));
    const state = worstOf(ids) ?? (hidesUnread ? "unknown" : "sound");
    const isChosen = tile.nodes.some((node) => chosen.switches.has(node));
    const classes = [tile.fold ? "map-fold" : "map-switch", state, isUnread && "unread", isChosen && "chosen", isPeer && "peer"];
    const badge = SIGNS[state] && el("b", { "aria-label": `${state}, ${counted(ids.length, "finding")}` },
      SIGNS[state], ids.length > 1 && ` ${number(ids.length)}`);
    const shared = { class: classes.filter(Boolean).join(" "), style: position(tile.x, tile.y, tileWidth, tile.height) };
    if (!tile.fold) {
      const own = { title: nodes.label[tile.node], "data-key": `node ${tile.node}`, onclick: () => select("node", tile.node) };
      return el("button", { ...shared, ...own }, el("span", {}, labelOf(tile.node)), badge);
    }
    const hanging = new Set(tile.nodes.flatMap(hostsOn).map((cable) => cables.b[cable]));
    const adapters = [...hanging].filter((node) => nodes.kind[node] === "host").length;
    const range = `${labelOf(tile.nodes[0])} to ${labelOf(tile.nodes.at(-1))}`;
    const size = counted(tile.nodes.length, "switch", "switches");
    const own = { title: range, "aria-expanded": "false", "data-key": foldKey(tile), onclick: () => toggle(tile) };
    return el("button", { ...shared, ...own },
      el("span", {}, `▸ ${tile.fold.title}`),
      el("small", {}, `${labelOf(tile.nodes[0])} …`),
      el("small", {}, adapters ? `${number(tile.nodes.length)} sw, ${counted(adapters, "HCA")}` : size),
      badge);
  }

  const foldKey = ({ fold, tier }) => `fold ${data.map.folds.indexOf(fold)} ${tier}`;

  // One bundle for each pair of tiles that cables join.
  function bundlesOf(tiles, chosen) {
    const tileOf = new Int32Array(nodes.guid.length);
    tiles.forEach((tile, index) => tile.nodes.forEach((node) => (tileOf[node] = index)));
    const bundles = new Map();
    function bundleOf(a, b) {
      const low = Math.min(tileOf[a], tileOf[b]), high = Math.max(tileOf[a], tileOf[b]), key = low * tiles.length + high;
      if (!bundles.has(key)) bundles.set(key, { from: tiles[low], to: tiles[high], count: 0, items: [] });
      return bundles.get(key);
    }
    for (const cable of switchCables) {
      const [a, b] = ends(cable), bundle = bundleOf(a, b), ids = troubleOn(cable);
      bundle.count += 1;
      if (chosen.cables.has(cable) || a === chosen.only || b === chosen.only) bundle.isChosen = true;
      if (ids.length || chosen.cables.has(cable)) bundle.items.push(cableItem(cable, ids));
    }
    for (const item of missing) bundleOf(...item.ends.map((node) => nodes.box[node])).items.push(item);
    return [...bundles.values()].filter((bundle) => !(bundle.from === bundle.to && bundle.from.fold));
  }

  // Between tiers that have too many bundles to follow, one trunk stands for them all.
  // It also gathers their marks into one, if there are more than a few.
  function trunksOf(bands, bundles) {
    return bands.slice(1).flatMap((lower, tier) => {
      const upper = bands[tier];
      const own = bundles.filter((bundle) => bundle.from.tier === tier && bundle.to.tier === tier + 1);
      const most = upper.isOneLine && lower.isOneLine ? MOST_BUNDLES : 12;
      if (own.length <= most) return [];
      for (const bundle of own) bundle.isInTrunk = true;
      const marked = own.filter((bundle) => bundle.items.length && !bundle.isChosen);
      const opened = marked.filter((bundle) => !bundle.from.fold || !bundle.to.fold);
      const apart = [marked, opened].find((list) => list.length <= MOST_IN_A_TRUNK) ?? [];
      const gathered = marked.filter((bundle) => !apart.includes(bundle));
      for (const bundle of gathered) bundle.isGathered = true;
      return [{ upper, lower, bundles: own, items: gathered.flatMap((bundle) => bundle.items) }];
    });
  }

  function marksAlong(bundles, chosen, offer, width) {
    const taken = [];
    const isFree = ([x, y]) => taken.every((other) => Math.abs(other[0] - x) > MARK + 8 || Math.abs(other[1] - y) > MARK);
    const crowded = [];
    const marks = bundles.flatMap((bundle) => {
      const lists = bundle.items.length > MOST_SIDE_BY_SIDE ? [bundle.items] : bundle.items.map((item) => [item]);
      return lists.map((items) => {
        const onWire = [0.5, 0.35, 0.65, 0.22, 0.78].map(bundle.way.at);
        const beside = [1, -1].map((side) => [onWire[0][0] + side * (MARK + 9), onWire[0][1]]);
        const spots = bundle.from === bundle.to ? [onWire[0], ...beside] : [...onWire, ...bundle.way.gutters];
        const spot = spots.map(([x, y]) => [Math.min(x, width - MARK / 2), y]).find(isFree);
        if (!spot || taken.length >= MOST_MARKS) {
          crowded.push(items);
          return null;
        }
        taken.push(spot);
        return mark(items, spot, chosen, offer);
      });
    });
    return { marks, crowded: crowded.flat() };
  }

  function wire(bundle, faintness) {
    const severity = worstOf(bundle.items.flatMap((item) => item.ids));
    const isMissing = bundle.items.length > 0 && bundle.items.every((item) => item.kind === "finding");
    const isLoop = bundle.from === bundle.to;
    const classes = ["map-wire", severity ?? "sound", bundle.isChosen && "chosen", isMissing && "missing", isLoop && "loop"];
    const style = `--weight:${Math.min(1 + Math.log2(bundle.count || 1) / 3, 3.5)};--faintness:${faintness}`;
    const plugs = bundle.way.ends.map(([x, y]) => `M${x - 2} ${y}a2 2 0 1 0 4 0a2 2 0 1 0 -4 0`);
    const hasPlugs = severity || bundle.isChosen;
    return svg("path", { class: classes.filter(Boolean).join(" "), d: bundle.way.path + (hasPlugs ? plugs.join("") : ""), style });
  }

  // Gives the elements, and the cables whose marks found no room.
  function draw({ tiles, frames, bands, width, height }, chosen, { toggle, offer }) {
    const bundles = bundlesOf(tiles, chosen), trunks = trunksOf(bands, bundles);
    const marked = bundles.filter((bundle) => bundle.items.length && !bundle.isGathered);
    const isDrawn = (bundle) => {
      if (bundle.isChosen) return true;
      if (bundle.isGathered) return false;
      if (bundle.items.length && marked.length <= MOST_MARKS) return true;
      return !bundle.isInTrunk && bundles.length <= MOST_IN_A_MESH;
    };
    const weight = (bundle) => 2 * Boolean(bundle.isChosen) + Math.sign(bundle.items.length);
    const drawn = bundles.filter(isDrawn).sort((one, other) => weight(one) - weight(other));
    for (const bundle of drawn) bundle.way = route(bundle.from, bundle.to);
    const peers = new Set(drawn.filter((bundle) => bundle.isChosen).flatMap((bundle) => [bundle.from, bundle.to]));
    const { marks, crowded } = marksAlong(drawn.filter((bundle) => bundle.items.length).reverse(), chosen, offer, width);
    const switches = tiles.filter((tile) => !tile.fold);
    const faintness = Math.max(0.35, Math.min(1, 40 / drawn.length));
    const elements = [
      bands.map((band) => el("div", { class: "map-band", style: position(0, band.top, width, band.bottom - band.top) })),
      trunks.map(({ upper, lower, bundles: own }) =>
        el("div", { class: "map-trunk", style: position(0, upper.bottom, width, lower.top - upper.bottom) },
          el("span", {}, counted(own.reduce((sum, bundle) => sum + bundle.count, 0), "cable")))),
      frames.map((frame) => el("div", { class: "map-frame", style: position(frame.x, frame.y, frame.width, frame.height) })),
      svg("svg", { width, height, "aria-hidden": "true" }, drawn.map((bundle) => wire(bundle, faintness)),
        !namesHosts && switches.map(hostDots)),
      bands.map((band) => el("h3", { class: "map-caption", style: `top:${band.top + 3}px` },
        band.caption, el("span", { class: "quiet" }, ` ${number(band.count)}`))),
      tiles.map((tile) => {
        const frame = frames.find((each) => each.first === tile);
        return [
          frame && el("button", {
            class: "map-heading", style: `left:${frame.x + 4}px;top:${frame.y + 4}px`, "aria-expanded": "true",
            "data-key": foldKey(frame), onclick: () => toggle(frame),
          }, `▾ ${frame.fold.title}`),
          tileButton(tile, chosen, peers.has(tile), toggle),
          !tile.fold && [namesHosts && namedHosts(tile, chosen), marksUnder(tile, chosen, offer)],
        ];
      }),
      marks,
      trunks.map((trunk) => trunk.items.length > 0 && mark(trunk.items, [36, trunk.upper.bottom + 52], chosen, offer)),
    ];
    return { elements, crowded: [...crowded, ...marked.filter((bundle) => !bundle.way).flatMap((bundle) => bundle.items)] };
  }

  return { draw, hasMarks, foldKey };
})();
