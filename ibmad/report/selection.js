// The one selection, and the settings of the controls. Both live in the URL's fragment, and nowhere else.
//
// A selection is null, or {kind, id}: a "node", "cable" or "finding" with its id in the data,
// or a "group" of nodes with the key that defineGroup was given.

const groups = new Map();
const defineGroup = (key, title, members) => groups.set(key, { title, nodes: members });

let selection = null;
let settings = new URLSearchParams();
const selectionListeners = [];
const settingsListeners = [];

// Each listener is called once at the start, and then at each change, by Back too.
const onSelect = (listener) => selectionListeners.push(listener);
const onSettings = (listener) => settingsListeners.push(listener);

// Nodes and cables go by GUID and port, so that a link also fits tomorrow's page.
function nodeKey(node) {
  const guid = nodes.guid[node];
  let first = node;
  while (nodes.guid[first - 1] === guid) first -= 1;
  return first === node ? `0x${guid}` : `0x${guid}.${node - first}`;
}

function nodeFromKey(key) {
  const [guid, later = 0] = key.slice(2).split(".");
  const node = nodes.guid.indexOf(guid) + Number(later);
  return nodes.guid[node] === guid ? node : undefined;
}

function cableFromKey(key) {
  const [name, port] = key.split("-");
  const node = nodeFromKey(name);
  if (node === undefined) return undefined;
  const endsHere = (side, cable) => cables[side][cable] === node && cables[`${side}Port`][cable] === Number(port);
  return cablesOf(node).find((cable) => endsHere("a", cable) || endsHere("b", cable));
}

const KINDS = {
  node: { write: nodeKey, read: nodeFromKey },
  cable: { write: (cable) => `${nodeKey(cables.a[cable])}-${cables.aPort[cable]}`, read: cableFromKey },
  finding: { write: String, read: (key) => (/^\d+$/.test(key) && findings[Number(key)] ? Number(key) : undefined) },
  group: { write: String, read: (key) => (groups.has(key) ? key : undefined) },
};

const FILTERS = ["filter", "severity"];

function hrefOf(kind, id) {
  return `#${new URLSearchParams(kind ? { [kind]: KINDS[kind].write(id) } : {})}`;
}

// select("node", 7), or select() for nothing. A new selection drops the filters, which could hide its findings.
function select(kind, id, { keepFilters = !kind } = {}) {
  const dropped = [...Object.keys(KINDS), ...(keepFilters ? [] : FILTERS)];
  const changes = Object.fromEntries(dropped.map((name) => [name, ""]));
  if (kind) changes[kind] = KINDS[kind].write(id);
  changeSettings(changes);
}

function linkAttributes(kind, id, options) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    select(kind, id, options);
  }
  return { href: hrefOf(kind, id), onclick };
}
const linkTo = (kind, id, ...children) => el("a", linkAttributes(kind, id), children);

// An empty value removes a setting. What is typed replaces the last step, so that Back skips the keystrokes.
function changeSettings(changes, { replace = false } = {}) {
  const changed = new URLSearchParams(settings);
  for (const [name, value] of Object.entries(changes)) {
    if (value) changed.set(name, value);
    else changed.delete(name);
  }
  changed.sort();
  if (String(changed) === String(settings)) return;
  history[replace ? "replaceState" : "pushState"](null, "", `#${changed}`);
  readUrl();
}

// The nodes and cables that a selection is about, for marking them.
function subjectsOf(chosen) {
  if (!chosen) return { nodes: [], cables: [] };
  const { kind, id } = chosen;
  if (kind === "node") return { nodes: [id], cables: [] };
  if (kind === "cable") return { nodes: [cables.a[id], cables.b[id]], cables: [id] };
  if (kind === "group") return { nodes: groups.get(id).nodes, cables: [] };
  const all = (part) => [...new Set(singlesOf(id).flatMap((single) => findings[single][part]))];
  return { nodes: all("nodes"), cables: all("cables") };
}

function selectionIn(parameters) {
  const kind = Object.keys(KINDS).find((each) => parameters.has(each));
  const id = kind && KINDS[kind].read(parameters.get(kind));
  return id === undefined ? null : { kind, id };
}

function readUrl({ isFirst = false } = {}) {
  settings = new URLSearchParams(location.hash.slice(1));
  const before = selection;
  selection = selectionIn(settings);
  if (isFirst || before?.kind !== selection?.kind || before?.id !== selection?.id) {
    for (const listener of selectionListeners) listener(selection);
  }
  for (const listener of settingsListeners) listener(settings);
}

function start() {
  addEventListener("popstate", () => readUrl());
  readUrl({ isFirst: true });
}
