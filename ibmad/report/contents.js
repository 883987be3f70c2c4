// The header's links to the sections. They scroll, and leave the URL's fragment to the selection.
{
  function jumpTo(id) {
    byId(id).tabIndex = -1;
    byId(id).focus({ preventScroll: true });
    byId(id).scrollIntoView({ block: "start" });
  }

  const jump = (section) => el("button", { onclick: () => jumpTo(section.id) }, section.ariaLabel);

  // Only once every part has drawn is it known which sections are empty.
  addEventListener("DOMContentLoaded", () => {
    redraw(byId("contents"), [...document.querySelectorAll("main > section:not(:empty)")].map(jump));
  });
}
