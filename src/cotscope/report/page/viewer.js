"use strict";
// Text from a model only ever goes through textContent or Option, never through HTML.
const sample = JSON.parse(document.getElementById("sample").textContent);
const byId = (id) => document.getElementById(id);
const ANY = "(any)";

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function choose(id, values, fallback = values[0]) {
  const select = byId(id), before = select.value, choices = [...new Set(values)];
  select.replaceChildren(...choices.map((value) => new Option(value, value)));
  select.value = choices.includes(before) ? before : fallback ?? "";
  return select.value;
}

function folded(title, text) {
  const details = element("details");
  details.append(element("summary", title), element("pre", text));
  return details;
}

function drawCall(call, number, wrong) {
  const box = element("div", "", "call");
  const states = [["given", call.given], ["read", call.read], ["true", call.true]].filter(([, state]) => state !== null);
  const facts = [`call ${number + 1} (${call.role})`, ...states.map((pair) => pair.join(" ")), call.failure];
  box.append(element("p", facts.filter(Boolean).join(" · "), "facts"));
  box.append(folded(call.earlier ? `prompt, after ${call.earlier} earlier messages` : "prompt", call.prompt));
  if (call.reasoning) box.append(folded("reasoning", call.reasoning));
  const reply = element("pre"), marked = wrong?.call === number ? wrong : null;
  call.reply.split("\n").forEach((line, index) => {
    reply.append(index === marked?.line ? element("mark", line) : `${line}\n`);
  });
  box.append(reply);
  if (marked) {
    const kind = marked.kind.replace("_", " ");
    const text = `First wrong step: ${marked.step} (${kind}). The element is ${marked.element}; the true state after it is ${marked.true}.`;
    box.append(element("p", text, "fault"));
  }
  return box;
}

function drawSide(id, item, condition) {
  const side = byId(id), view = item?.conditions[condition];
  side.replaceChildren();
  if (!view) return;
  side.append(element("h3", `${condition}: ${view.outcome}`), element("p", `Answer: ${view.answer ?? "none"}`));
  if (view.trace_read === false) side.append(element("p", "Its steps are unreadable.", "facts"));
  side.append(...view.calls.map((call, number) => drawCall(call, number, view.first_wrong)));
}

function draw() {
  let items = sample;
  for (const name of ["experiment", "model", "task", "length"]) {
    const chosen = choose(name, items.map((item) => item[name]));
    items = items.filter((item) => item[name] === chosen);
  }
  const condition = choose("condition", items.flatMap((item) => Object.keys(item.conditions)));
  items = items.filter((item) => Object.hasOwn(item.conditions, condition));
  const outcome = choose("outcome", [ANY, ...items.map((item) => item.conditions[condition].outcome)]);
  items = items.filter((item) => outcome === ANY || item.conditions[condition].outcome === outcome);
  const id = choose("item", items.map((item) => item.item_id));
  const item = items.find((candidate) => candidate.item_id === id);
  const beside = choose("beside", Object.keys(item?.conditions ?? {}).filter((other) => other !== condition));
  byId("about-item").textContent = item ? `Matching items: ${items.length}. Input: ${item.input}. Truth: ${item.truth}.` : "No traces.";
  drawSide("left", item, condition);
  drawSide("right", item, beside);
}

document.querySelector(".filters").addEventListener("change", draw);
draw();
