const byId = (id) => document.getElementById(id);
const rows = [...document.querySelectorAll("#findings tbody tr")];
const marks = [...document.querySelectorAll(".mark")];
const texts = new Map(rows.map((row) => [row, row.textContent.toLowerCase()]));
const findingsOf = (mark) => mark.dataset.findings.split(" ");
let picked = null;

function show() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const severity = byId("severity").value;
  const shown = new Set();
  for (const row of rows) {
    row.hidden =
      (severity && row.dataset.severity !== severity) ||
      (picked && !picked.includes(row.dataset.number)) ||
      !words.every((word) => texts.get(row).includes(word));
    if (!row.hidden) shown.add(row.dataset.number);
  }
  for (const mark of marks) mark.classList.toggle("dim", !findingsOf(mark).some((number) => shown.has(number)));
  byId("shown").textContent = `${shown.size} of ${rows.length}`;
  byId("all").hidden = shown.size === rows.length;
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const key = (row) => row.cells[heading.cellIndex].dataset.key ?? row.cells[heading.cellIndex].textContent;
  const { compare } = new Intl.Collator("en", { numeric: true });
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  rows[0].parentElement.append(...rows.sort((a, b) => sign * compare(key(a), key(b))));
}

byId("zoom").oninput = () => (byId("map").style.width = `${100 * byId("zoom").value}%`);
if (rows.length) {
  byId("filter").oninput = byId("severity").onchange = show;
  byId("all").onclick = () => {
    picked = null;
    byId("filter").value = byId("severity").value = "";
    show();
  };
  for (const heading of document.querySelectorAll("#findings th")) heading.onclick = () => sortBy(heading);
  for (const mark of marks) {
    mark.onclick = () => {
      picked = findingsOf(mark);
      show();
    };
  }
  show();
}
