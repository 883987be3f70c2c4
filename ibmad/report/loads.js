// A job's links, by wait and load.
if (data.loads.length) {
  const endCell = (end) => end && [nodeLink(end[0]), ` port ${portTitle({ node: end[0], number: end[1] })}`];
  const shareCell = ({ share }) =>
    share !== null && [el("meter", { value: share, "aria-hidden": "true" }), ` ${(100 * share).toFixed(1)}%`];
  const columns = [
    ["From", (load) => endCell(load.from)],
    ["To", (load) => endCell(load.to)],
    ["Wait/s", (load) => load.wait],
    ["Load", shareCell],
    ["Paths", (load) => load.paths > 0 && number(load.paths)],
    ["", (load) => load.cable !== null && linkTo("cable", load.cable, "cable")],
  ];
  const remark = `${counted(data.loads.length, "direction")}, the longest wait first`;
  redraw(
    byId("loads"),
    el("div", { class: "bar" }, el("h2", {}, "The job's links by wait and load"), el("span", { class: "quiet" }, remark)),
    tableOf(data.loads, columns, 10),
  );
}
