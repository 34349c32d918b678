"use strict";
const byId = (id) => document.getElementById(id);

// The address is "#id", and after a "?" the trace viewer's choices.
function address() {
  const [id, query = ""] = location.hash.slice(1).split("?");
  return { id, choices: new URLSearchParams(query) };
}

function reveal() {
  const target = byId(decodeURIComponent(address().id));
  for (let part = target; part; part = part.parentElement) if (part.tagName === "DETAILS") part.open = true;
  target?.scrollIntoView();
}

// Where the reader was, since going back to an address with a "#" would jump to that part.
let before = null;

function comeBack() {
  byId("enlarged").close();
  if (!before) return;
  const { button, top } = before;
  before = null;
  setTimeout(() => {
    button.focus({ preventScroll: true });
    scrollTo(0, top);
  });
}

function signWideTable(scroller) {
  scroller.classList.toggle("goes-on", scroller.scrollLeft + scroller.clientWidth < scroller.scrollWidth - 2);
}

function enlarge(button) {
  before = { button, top: scrollY };
  byId("enlarged").lastElementChild.replaceChildren(button.firstElementChild.cloneNode());
  byId("enlarged").showModal();
  // On a phone, Back is how one leaves a dialog.
  history.pushState("enlarged", "");
}

document.addEventListener("click", ({ target }) => {
  if (target.closest(".enlarge")) enlarge(target.closest(".enlarge"));
  else if (target === byId("enlarged")) target.close();
  else if (target.closest("a")?.hash === location.hash) reveal();
});
addEventListener("popstate", comeBack);
byId("enlarged").addEventListener("close", () => history.state === "enlarged" && history.back());
for (const scroller of document.querySelectorAll(".scroll")) {
  new ResizeObserver(() => signWideTable(scroller)).observe(scroller);
  scroller.addEventListener("scroll", () => signWideTable(scroller));
}
addEventListener("hashchange", reveal);
reveal();
