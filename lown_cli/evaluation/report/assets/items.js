// The list of items, and its filters. Their state is kept in the address, so Back restores it.
const PAGE_ITEMS = 50;
const PICTURES_IN_LIST = 4;
const CONTROLS = ["input", "one", "other", "order", "doubt", "search", "show"];
let matching = [];
let first = 0;
let doubt = 0;
let picked = [];

const isWrong = (cell) => cell[SCORE] !== null && cell[SCORE] < 1;
const isDoubtful = (cell) => cell[CONFIDENCE] !== null && cell[CONFIDENCE] < doubt;
const beats = (one, other) => other && one[SCORE] !== null && other[SCORE] !== null && one[SCORE] > other[SCORE];
const flagged = (flag) => (cells) => cells.some((cell) => cell[FLAGS] & flag);
// Each takes the cells that are shown of one item.
const FILTERS = {
  "": ["All items", () => true],
  failed: ["Failures", flagged(FAILED)],
  differ: ["Answers that differ", (cells) => cells.some((cell) => cell[TEXT] !== cells[0][TEXT])],
  one: ["", ([one, other]) => beats(one, other)],
  other: ["", ([one, other]) => other && beats(other, one)],
  wrong: ["Wrong in some run", (cells) => cells.some(isWrong)],
  "all-wrong": ["Wrong in every run", (cells) => cells.every(isWrong)],
  cut: ["Cut off", flagged(CUT_OFF)],
  loops: ["Looping", flagged(LOOPS)],
  doubtful: ["Doubtful", (cells) => cells.some(isDoubtful)],
};

const columnsOf = (item) => (picked.length ? picked : [...item.cells.keys()]);
const cellsOf = (item) => (picked.length ? picked.map((column) => item.cells[column]) : item.cells).filter(Boolean);

// Marks count characters, as Python does, and not UTF-16 units.
function markedText(cell) {
  if (!cell[MARKS]) return [cell[TEXT]];
  const [characters, edges] = [Array.from(cell[TEXT]), [0, ...cell[MARKS]]];
  const parts = edges.map((edge, at) => characters.slice(edge, edges[at + 1]).join(""));
  return parts.map((part, at) => (at % 2 ? html("mark", {}, part) : part));
}

function answerBox(item, column) {
  const [cell, title] = [item.cells[column], runTitle(groups[item.group].runs[column], column)];
  const box = (kind, ...parts) => html("div", { class: `answer ${kind}` }, title, ...parts);
  if (!cell) return box("", html("small", {}, "not in this run"));
  const text = html("div", { class: "text", dir: "auto" }, ...markedText(cell));
  if (cell[FLAGS] & FAILED) return box("failed", text);
  const verdict = { 0: "wrong", 1: "right" }[cell[SCORE]];
  const facts = [
    cell[SCORE] !== null && (verdict ?? `scores ${short(cell[SCORE])}`),
    cell[LIKENESS] !== null && `${Math.round(100 * cell[LIKENESS])}% similar`,
    `${cell[PASSES]} FULL`,
    cell[CONFIDENCE] !== null && `confidence ${cell[CONFIDENCE].toFixed(2)}`,
  ];
  const flags = [cell[FLAGS] & CUT_OFF && "cut off", cell[FLAGS] & LOOPS && "looping", isDoubtful(cell) && "doubtful"];
  const badges = flags.filter(Boolean).map((flag) => html("span", { class: "flag" }, flag));
  const question = cell[QUESTION] && html("small", { class: "question" }, cell[QUESTION]);
  return box(verdict ?? "", question, text, html("small", {}, facts.filter(Boolean).join(" · "), ...badges));
}

function words(item) {
  const asked = [
    html("small", { class: "id" }, groups.length > 1 ? `${groups[item.group].name}: ${item.id}` : item.id),
    html("div", { class: "question", dir: "auto" }, item.question),
    item.references && html("div", { class: "reference quiet" }, `Reference: ${item.references}`),
  ];
  const answers = columnsOf(item).map((column) => answerBox(item, column));
  return [html("div", {}, ...asked), html("div", { class: "answers" }, ...answers)];
}

function mediaBox(item) {
  const places = (item.pictured ?? []).filter((place) => place !== null);
  const opener = (at, kind, ...content) =>
    html("button", { type: "button", class: kind, title: "Enlarge", onclick: () => enlarge(places, at, words(item)) }, ...content);
  const buttons = places.slice(0, PICTURES_IN_LIST).map((place, at) => {
    const { small, isClip } = pictures[place];
    return opener(at, isClip ? "clip" : "", ...small.map((src) => html("img", { src, alt: "" })), isClip && "Play");
  });
  const more = places.length - PICTURES_IN_LIST;
  const note = item.pictured ? item.pictured.includes(null) && "media not found" : "past --thumbnails";
  const kind = places.length > 1 ? "media several" : "media";
  return html("div", { class: kind }, ...buttons, more > 0 && opener(PICTURES_IN_LIST, "", `and ${more} more`), note && html("small", {}, note));
}

function showPage(start) {
  first = start > 0 && start < matching.length ? start : 0;
  const shown = matching.slice(first, first + PAGE_ITEMS);
  $("items").replaceChildren(...shown.map((item) => html("article", { class: "item" }, mediaBox(item), ...words(item))));
  $("count").textContent = shown.length ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(matching.length)}` : "No items";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE_ITEMS >= matching.length;
  const top = $("items").offsetTop - document.querySelector("nav").offsetHeight;
  if (scrollY > top) scrollTo(0, top);
  const state = CONTROLS.map((id) => [id, $(id).value]).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams([...state, ["first", first]])}`);
}

function searched() {
  const [wanted, input] = [$("search").value.trim().toLowerCase(), $("input").value];
  const holds = (text) => text.toLowerCase().includes(wanted);
  const isFound = (item) =>
    holds(item.id) || holds(item.question) || holds(item.references) || cellsOf(item).some((cell) => holds(cell[TEXT]));
  return items.filter((item) => (!input || item.group === Number(input)) && (!wanted || isFound(item)));
}

function filterItems(start = 0) {
  picked = [...new Set([$("one").value, $("other").value])].filter(Boolean).map(Number);
  doubt = $("doubt").valueAsNumber || 0;
  const found = searched().map((item) => [item, cellsOf(item)]).filter(([, cells]) => cells.length);
  const isPair = picked.length === 2 || (!picked.length && chosenRuns().length === 2);
  const [one, other] = (picked.length ? picked : [0, 1]).map((column) => column + 1);
  FILTERS.one[0] = `Run ${one} right, run ${other} wrong`;
  FILTERS.other[0] = `Run ${other} right, run ${one} wrong`;
  for (const option of $("show").options) {
    const [title, test] = FILTERS[option.value];
    option.hidden = option.disabled = !isPair && ["one", "other"].includes(option.value);
    if (option.hidden && option.selected) $("show").value = "";
    const total = found.reduce((sum, [, cells]) => sum + Boolean(test(cells)), 0);
    option.text = option.hidden ? "" : `${title} (${count(total)})`;
  }
  const test = FILTERS[$("show").value][1];
  const sortKey = {
    "": () => 0,
    input: (item) => item.position,
    doubt: (_, cells) => Math.min(...cells.map((cell) => cell[CONFIDENCE] ?? 2)),
  }[$("order").value];
  const keyed = found.filter(([, cells]) => test(cells)).map((each) => [sortKey(...each), each[0]]);
  matching = keyed.sort((a, b) => a[0] - b[0]).map(([, item]) => item);
  showPage(start);
}

function chosenRuns() {
  return groups.length === 1 ? groups[0].runs : (groups[$("input").value]?.runs ?? []);
}

function offerRuns() {
  for (const [id, none] of [["one", "All"], ["other", "and no other"]]) {
    $(id).replaceChildren(new Option(none, ""), ...chosenRuns().map((run, index) => new Option(runName(run, index), index)));
  }
  $("pair").hidden = chosenRuns().length < 2;
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) {
    $(id).value = state.get(id) ?? $(id).defaultValue ?? "";
    if ($(id).selectedIndex < 0) $(id).value = "";
    if (id === "input") offerRuns();
  }
  filterItems(Number(state.get("first")));
}

$("input").append(new Option("All", ""), ...groups.map((group, index) => new Option(group.name, index)));
$("inputs").hidden = groups.length === 1;
$("show").append(...Object.keys(FILTERS).map((value) => new Option("", value)));
$("controls").oninput = (event) => {
  if (event.target === $("input")) offerRuns();
  filterItems();
};
$("controls").onsubmit = (event) => event.preventDefault();
$("previous").onclick = () => showPage(first - PAGE_ITEMS);
$("next").onclick = () => showPage(first + PAGE_ITEMS);
// A browser refills the controls after the script has run, and before the page is shown.
window.onpageshow = window.onhashchange = restore;
