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

function enlarge(button) {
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
addEventListener("popstate", () => byId("enlarged").close());
byId("enlarged").addEventListener("close", () => history.state === "enlarged" && history.back());
addEventListener("hashchange", reveal);
reveal();
