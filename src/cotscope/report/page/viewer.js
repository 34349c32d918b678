// Text from a model only ever goes through textContent or Option, never through HTML.
const ANY = "(any)";
const LABELS = JSON.parse(document.querySelector(".filters").dataset.labels);
const selects = [...document.querySelectorAll(".filters select")];

function label(id, value) {
  const labels = LABELS[id === "beside" ? "condition" : id] ?? {};
  return Object.hasOwn(labels, value) ? labels[value] : value;
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function folded(title, ...content) {
  const details = element("details");
  details.append(element("summary", title), ...content);
  return details;
}

function box(text) {
  return Object.assign(element("pre", text), { tabIndex: 0 });
}

function drawReply(text, wrong) {
  if (!wrong || (wrong.line ?? wrong.gap) === null) return box(text);
  const reply = box(""), lines = text.split("\n");
  if (wrong.span) {
    const signs = [...text], [from, to] = wrong.span;
    reply.append(signs.slice(0, from).join(""), element("mark", signs.slice(from, to).join(""), "move"), signs.slice(to).join(""));
    return reply;
  }
  const special = new Map([[wrong.origin, element("span", lines[wrong.origin], "origin")], [wrong.line, element("mark", lines[wrong.line])]]);
  lines.forEach((line, index) => {
    if (index === wrong.gap) reply.append(element("mark", "(a step is missing here)", "gap"));
    reply.append(special.get(index) ?? `${line}\n`);
  });
  if (wrong.gap === lines.length) reply.append(element("mark", "(a step is missing here)", "gap"));
  return reply;
}

function showInItsBox(part) {
  part.parentElement.scrollTop = part.offsetTop - part.parentElement.clientHeight / 2;
}

function linkToOrigin(reply) {
  const origin = reply.querySelector(".origin"), button = element("button", "Show the line that it may come from");
  button.addEventListener("click", () => {
    showInItsBox(origin);
    origin.scrollIntoView({ block: "nearest" });
  });
  return origin ? [button] : [];
}

// The summary before the one that lost a fact shows where that fact still stood.
function drawKeptFact(text, truth) {
  const reply = box(""), at = text.indexOf(truth);
  reply.append(...(at < 0 ? [text] : [text.slice(0, at), element("mark", truth, "move"), text.slice(at + truth.length)]));
  return reply;
}

function drawCall(call, number, view, truth) {
  const wrong = view.first_wrong?.call === number ? view.first_wrong : null;
  const states = [["starts from", call.role === "each" ? null : call.given], ["gives", call.read], ["should give", call.true]];
  const facts = states.filter(([, state]) => state !== null).map((pair) => pair.join(" "));
  const isSummary = view.conversation && number < view.calls.length - 1;
  const title = [`${isSummary ? "Summary" : "Call"} ${number + 1}`, call.role === "solve" || isSummary ? null : call.role, ...facts, call.failure];
  const whole = folded(title.filter(Boolean).join(" · "));
  const lostIt = view.conversation?.lost_by === number + 1, keptIt = view.conversation?.lost_by === number + 2;
  whole.className = "call";
  whole.open = view.calls.length <= 2 || Boolean(wrong) || lostIt || keptIt || (!view.first_wrong && number === view.calls.length - 1);
  whole.append(folded(call.earlier ? `prompt, after ${call.earlier} earlier messages` : "prompt", box(call.prompt)));
  if (call.reasoning) whole.append(folded("reasoning", box(call.reasoning)));
  if (wrong) whole.append(element("p", wrong.text, "fault"));
  if (lostIt) whole.append(element("p", "This summary lost the fact.", "fault"));
  const reply = keptIt ? drawKeptFact(call.reply, truth) : drawReply(call.reply, wrong);
  whole.append(...linkToOrigin(reply), reply);
  return whole;
}

// Lines of which some are marked: the fact in orange, and where a wrong answer stands in blue.
function drawLines(title, lines, facts, origin) {
  const list = box("");
  lines.forEach((line, index) => {
    if (facts.includes(index)) list.append(element("mark", line));
    else list.append(element("span", line, index === origin ? "origin" : "message"));
  });
  const column = element("div");
  column.append(element("h4", title), list);
  return column;
}

function drawConversation(turns, { sent, holding, fact, origin, text }) {
  const pair = element("div", "", "pair");
  const numbered = turns.map((turn, index) => `Turn ${index + 1}\n${turn}`);
  pair.append(drawLines("The transcript", numbered, [fact - 1], origin - 1), drawLines("What the model was sent", sent, holding));
  return [element("p", text, "fault"), pair];
}

function drawSide(id, item, condition) {
  const side = byId(id), view = item?.conditions[condition];
  side.replaceChildren();
  if (!view) return;
  const isUnchecked = view.failure && !view.first_wrong && !view.conversation && !view.trace_read;
  const unread = view.trace_read === false ? " Not all of its steps could be read." : isUnchecked ? " Its steps were not checked." : "";
  const failure = view.failure ? ` What went wrong first: ${label("failure", view.failure)}.` : "";
  side.append(element("h3", `${item.model}, ${label("condition", condition)}: ${view.outcome}`));
  side.append(element("p", `Its answer is ${view.answer ?? "missing"}.${failure}${unread}`));
  if (view.conversation) side.append(...drawConversation(item.turns, view.conversation));
  side.append(...view.calls.map((call, number) => drawCall(call, number, view, item.truth)));
  side.querySelectorAll("mark").forEach(showInItsBox);
}

function draw(sample, wanted) {
  function choose(id, values) {
    const choices = [...new Set(values)];
    byId(id).replaceChildren(...choices.map((value) => new Option(label(id, value), value)));
    return (byId(id).value = choices.includes(wanted.get(id)) ? wanted.get(id) : choices[0] ?? "");
  }
  byId("not-held").hidden = true;
  let items = sample;
  for (const name of ["experiment", "model", "task", "length"]) {
    const values = items.map((item) => item[name]), chosen = choose(name, name === "length" ? [ANY, ...values] : values);
    items = items.filter((item) => item[name] === chosen || (name === "length" && chosen === ANY));
  }
  const condition = choose("condition", items.flatMap((item) => Object.keys(item.conditions)));
  items = items.filter((item) => Object.hasOwn(item.conditions, condition));
  for (const name of ["outcome", "failure"]) {
    const chosen = choose(name, [ANY, ...items.map((item) => item.conditions[condition][name]).filter(Boolean)]);
    items = items.filter((item) => chosen === ANY || item.conditions[condition][name] === chosen);
  }
  const id = choose("item", items.map((item) => item.item_id));
  const item = items.find((candidate) => candidate.item_id === id);
  byId("count").textContent = item ? `Item ${items.indexOf(item) + 1} of ${items.length}.` : "";
  const beside = choose("beside", Object.keys(item?.conditions ?? {}).filter((other) => other !== condition));
  byId("about-item").textContent = item ? `The right answer is ${item.truth}. The ${item.turns ? "question" : "input"} is: ${item.input}` : "";
  drawSide("left", item, condition);
  drawSide("right", item, beside);
}

// A link may name an item alone. One that the page does not hold must not show another in its place.
function follow(sample, wanted) {
  const id = wanted.get("item"), labels = ["experiment", "model", "task", "length"], condition = wanted.get("condition");
  const linked = sample.find((item) => item.item_id === id && labels.every((name) => [null, ANY, item[name]].includes(wanted.get(name)))
    && (condition === null || Object.hasOwn(item.conditions, condition)));
  if (linked) {
    labels.filter((name) => wanted.get(name) !== ANY).forEach((name) => wanted.set(name, linked[name]));
    wanted.set("condition", condition ?? Object.keys(linked.conditions)[0]);
    // An older link may name an outcome that the item no longer has.
    const view = linked.conditions[wanted.get("condition")];
    ["outcome", "failure"].filter((name) => wanted.get(name) !== view[name]).forEach((name) => wanted.delete(name));
  }
  draw(sample, wanted);
  if (!id || linked) return;
  byId("not-held").hidden = false;
  byId("not-held").lastElementChild.textContent = `cotscope show ${/^\w[\w-]*$/.test(id) ? id : "ITEM_ID"}`;
  byId("item").value = "";
  for (const part of ["about-item", "left", "right"]) byId(part).replaceChildren();
}

async function startViewer() {
  const bytes = Uint8Array.from(atob(byId("sample").textContent), (sign) => sign.charCodeAt(0));
  const sample = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const chosen = () => new URLSearchParams(selects.map((select) => [select.id, select.value]));
  function redraw() {
    draw(sample, chosen());
    history.pushState(null, "", `#traces?${chosen()}`);
  }
  document.querySelector(".filters").addEventListener("change", redraw);
  byId("next-item").addEventListener("click", () => {
    byId("item").selectedIndex = (byId("item").selectedIndex + 1) % byId("item").length;
    redraw();
  });
  // A link to another part of the page, or to the viewer as a whole, leaves the chosen item as it is.
  addEventListener("hashchange", () => location.hash.includes("?") && follow(sample, address().choices));
  follow(sample, address().choices);
  if (address().id === "traces") reveal();
}

startViewer();
