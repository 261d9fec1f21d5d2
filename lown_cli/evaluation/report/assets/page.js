"use strict";
const $ = (id) => document.getElementById(id);
const { runs, items, thumbnails } = JSON.parse($("data").textContent);
const PAGE_ITEMS = 50;
const COLOURS = ["#5d6673", "#1f66c1", "#c2570c", "#1b7f4b", "#8a3ffc", "#b3261e", "#00798c"];
const colour = (index) => COLOURS[index % COLOURS.length];
const short = (value) => String(Number(value.toPrecision(3)));
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Strings become text nodes, so nothing in the results is ever read as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS($("trade").namespaceURI, tag), attributes, children);
const text = (x, y, anchor, content, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, content);
const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
const title = (run, index) => html("span", { style: `color: ${colour(index)}`, title: run.file }, `${index + 1}. ${run.name}`);

function showRuns() {
  $("demo").hidden = !runs.some((run) => run.model === "demo");
  $("runs").append(
    row("th", ["Run", "Model", "Items", "Failed", `Quality (${runs[0].metric})`, "FULL passes", "TFLOPs an item", "Seconds an item"]),
    ...runs.map((run, index) => {
      const passes = Object.entries(run.fullPasses).reduce((sum, [value, count]) => sum + value * count, 0);
      const mean = passes / Math.max(1, run.items - run.failed);
      const counts = [run.items, run.failed].map((count) => count.toLocaleString("en"));
      return row("td", [title(run, index), run.model, ...counts, percent(run.quality), ...[mean, run.flops / 1e12, run.seconds].map(short)]);
    }),
  );
}

function plotTrade() {
  const quarter = Math.max(1, ...runs.map((run) => run.flops)) / 4;
  const unit = 10 ** Math.floor(Math.log10(quarter));
  const most = 4 * unit * Math.ceil(quarter / unit);
  const floor = Math.max(0, Math.floor(5 * Math.min(...runs.map((run) => run.quality)) - 0.25) / 5);
  const x = (flops) => 44 + (500 * flops) / most;
  const y = (quality) => 190 - (170 * (quality - floor)) / (1 - floor);
  for (let tick = 0; tick <= 4; tick++) {
    const quality = floor + ((1 - floor) * tick) / 4;
    $("trade").append(
      svg("line", { x1: x(0), x2: x(most), y1: y(quality), y2: y(quality) }),
      text(38, y(quality) + 4, "end", `${Math.round(100 * quality)}%`),
      text(x((most * tick) / 4), 207, "middle", String(Number(((most * tick) / 4e12).toPrecision(2)))),
    );
  }
  $("trade").append(text(294, 226, "middle", "TFLOPs an item"));
  runs.forEach((run, index) => {
    const [cx, cy] = [x(run.flops), y(run.quality)];
    $("trade").append(
      svg("circle", { cx, cy, r: 9, fill: colour(index) }, svg("title", {}, run.name)),
      text(cx, cy + 4, "middle", String(index + 1), { class: "number" }),
    );
  });
}

function plotSpread() {
  const most = Math.max(1, ...runs.flatMap((run) => Object.keys(run.fullPasses).map(Number)));
  const [band, width] = [Math.max(20, 190 / runs.length), 520 / most];
  const x = (passes) => 30 + (passes - 1) * width;
  $("spread").setAttribute("viewBox", `0 0 560 ${band * runs.length + 40}`);
  runs.forEach((run, index) => {
    const [base, tallest] = [band * (index + 1), Math.max(...Object.values(run.fullPasses))];
    $("spread").append(svg("line", { x1: 30, x2: 550, y1: base, y2: base }), text(22, base, "end", `${index + 1}.`));
    for (const [passes, count] of Object.entries(run.fullPasses)) {
      const height = Math.max(1, (0.85 * band * count) / tallest);
      const bar = { x: x(passes) + 0.05 * width, y: base - height, width: 0.9 * width, height, fill: colour(index) };
      $("spread").append(svg("rect", bar, svg("title", {}, `${count} items took ${passes}`)));
    }
  });
  for (let passes = 1; passes <= most; passes += Math.ceil(most / 16)) {
    $("spread").append(text(x(passes) + width / 2, band * runs.length + 17, "middle", String(passes)));
  }
}

function answerCell(cell) {
  if (!cell) return html("td", { class: "quiet" }, "not in this run");
  const [answer, fullPasses, score, looks] = cell;
  if (fullPasses === null) return html("td", { class: "failed" }, answer);
  // Splitting on a captured pattern leaves the words at the odd places.
  const parts = looks ? answer.split(/([^ \t\n\r\f\v]+)/) : [answer];
  const words = parts.map((part, place) => (place % 2 && looks[(place - 1) / 2] === "1" ? html("mark", {}, part) : part));
  const verdict = score === null ? "" : ` · ${{ 0: "wrong", 1: "right" }[score] ?? `scores ${short(score)}`}`;
  return html("td", { class: score === 0 ? "wrong" : "" }, ...words, html("small", {}, `${fullPasses} FULL${verdict}`));
}

function itemRow(place) {
  const [, id, question, references, cells] = items[place];
  const pictures = (thumbnails[place] ?? []).map((src) => html("img", { src, alt: "" }));
  const asked = [html("small", {}, id), question, html("small", {}, references && `Reference: ${references}`)];
  return html("tr", {}, html("td", {}, ...pictures), html("td", {}, ...asked), ...cells.map(answerCell));
}

let matching = [];
let first = 0;

function showItems(start) {
  first = start;
  const shown = matching.slice(first, first + PAGE_ITEMS);
  $("items").replaceChildren(row("th", ["", "Question", ...runs.map(title)]), ...shown.map(itemRow));
  $("count").textContent = shown.length ? `${first + 1} to ${first + shown.length} of ${matching.length.toLocaleString("en")}` : "No items";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE_ITEMS >= matching.length;
}

function filterItems() {
  const [wanted, rank] = [$("search").value.toLowerCase(), $("show").value];
  matching = [...items.keys()].filter((place) => {
    const [own, id, question, , cells] = items[place];
    const texts = () => [id, question, ...cells.map((cell) => cell?.[0] ?? "")];
    return (!rank || own === Number(rank)) && (!wanted || texts().some((each) => each.toLowerCase().includes(wanted)));
  });
  showItems(0);
}

$("search").oninput = $("show").onchange = filterItems;
$("previous").onclick = () => showItems(first - PAGE_ITEMS);
$("next").onclick = () => showItems(first + PAGE_ITEMS);
$("legend").hidden = !items.some((item) => item[4].some((cell) => cell?.[3]));
showRuns();
plotTrade();
plotSpread();
filterItems();
