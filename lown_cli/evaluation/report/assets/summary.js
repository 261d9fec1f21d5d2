// Each input's table of runs, and its two plots.
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, anchor, content, more = {}) => svg("text", { x, y, "text-anchor": anchor, ...more }, content);
const signed = (share) => (share < 0 ? "" : "+") + percent(share);
const BADGE = 9;

function table(runs) {
  const shared = (key) => (runs.every((run) => run[key] === runs[0][key]) ? runs[0][key] : null);
  const isScored = runs.some((run) => run.score !== null);
  const gain = (run, index) =>
    run.baseline === index ? "" : (run.difference_interval ?? []).map(signed).join(" to ");
  const against = shared("baseline") === null ? "its baseline" : `run ${shared("baseline") + 1}`;
  const quality = shared("metric") === "similarity" ? `Similarity to ${against}` : `Score (${shared("metric") ?? "mixed"})`;
  const columns = [
    ["Run", runTitle],
    isScored && [quality, (run) => (run.score === null ? "" : percent(run.score) + (shared("metric") ? "" : ` ${run.metric}`))],
    isScored && runs.length > 1 && [`Gain over ${against}, 95% interval`, gain],
    ["FULL passes", (run) => short(run.full_passes)],
    ["TFLOPs an item", (run) => short(run.flops && run.flops / 1e12)],
    ["Seconds an item", (run) => short(run.seconds)],
    ["Items", (run) => count(run.results)],
    ["Failed", (run) => count(run.failed)],
    ["Model", (run) => run.model],
  ].filter(Boolean);
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  const rows = runs.map((run, index) => row("td", columns.map(([, value]) => value(run, index))));
  return html("div", { class: "wide" }, html("table", {}, row("th", columns.map(([title]) => title)), ...rows));
}

// The spot nearest to a point, on a spiral, where a badge covers no point and no other badge.
function freeSpot([x, y], points, badges) {
  const clearOf = (others, gap) => (spot) => others.every(([a, b]) => Math.hypot(a - spot[0], b - spot[1]) > gap);
  const others = points.filter((point) => point[0] !== x || point[1] !== y);
  const isAlone = others.length === points.length - 1 && clearOf(others, 2 * BADGE + 1)([x, y]);
  if (isAlone && clearOf(badges, 2 * BADGE + 1)([x, y])) return [x, y];
  for (let turn = 0; turn < 4000; turn++) {
    const [reach, angle] = [2 * BADGE + turn / 12, turn * 2.4 - 1.57];
    const spot = [x + reach * Math.cos(angle), y + reach * Math.sin(angle)];
    const isInside = spot[0] > 54 && spot[0] < 550 && spot[1] > BADGE && spot[1] < 186;
    if (isInside && clearOf(points, BADGE + 4)(spot) && clearOf(badges, 2 * BADGE + 1)(spot)) return spot;
  }
  return [x, y];
}

// Cost is on a log scale, since the settings worth choosing between are all cheap.
function tradePlot(runs, key) {
  const plot = svg("svg", { class: "trade", viewBox: "0 0 560 215" });
  const cost = (run) => (key === "flops" ? run.flops / 1e12 : run.seconds);
  const shown = runs.filter((run) => run.score !== null && run[key]);
  const [least, most] = [Math.min(...shown.map(cost)) / 1.25, Math.max(...shown.map(cost)) * 1.25];
  const floor = Math.max(0, Math.floor(5 * Math.min(...shown.map((run) => run.score)) - 0.05) / 5);
  const top = Math.min(1, Math.ceil(5 * Math.max(...shown.map((run) => run.score)) + 0.01) / 5);
  const x = (value) => 44 + (490 * Math.log(value / least)) / Math.log(most / least);
  const y = (score) => 190 - (158 * (score - floor)) / (top - floor);
  for (let tick = 0; tick <= 4 && shown.length; tick++) {
    const [score, value] = [floor + ((top - floor) * tick) / 4, least * (most / least) ** (tick / 4)];
    plot.append(
      svg("line", { x1: 44, x2: 534, y1: y(score), y2: y(score) }),
      label(38, y(score) + 4, "end", `${Math.round(100 * score)}%`),
      label(x(value), 210, "middle", String(Number(value.toPrecision(2)))),
    );
  }
  const [points, badges] = [shown.map((run) => [x(cost(run)), y(run.score)]), []];
  shown.forEach((run, place) => {
    const [index, [x1, y1]] = [runs.indexOf(run), points[place]];
    const [cx, cy] = freeSpot(points[place], points, badges);
    badges.push([cx, cy]);
    plot.prepend(svg("line", { x1, y1, x2: cx, y2: cy, style: `stroke: ${colour(index)}` }));
    plot.append(
      svg("circle", { cx: x1, cy: y1, r: 3, fill: colour(index) }),
      svg("circle", { class: "badge", cx, cy, r: BADGE, fill: colour(index) }, svg("title", {}, run.name)),
      label(cx, cy + 4, "middle", String(index + 1), { class: "number" }),
    );
  });
  return plot;
}

function tradeFigure(runs) {
  const choose = (event) => figure.lastChild.replaceWith(tradePlot(runs, event.target.value));
  const costs = [new Option("TFLOPs an item", "flops"), new Option("seconds an item", "seconds")];
  const select = html("select", { onchange: choose, "aria-label": "Cost", autocomplete: "off" }, ...costs);
  const caption = html("figcaption", {}, "Score against ", select, " (log scale)");
  const figure = html("figure", {}, caption, tradePlot(runs, "flops"));
  return figure;
}

function spreadFigure(runs) {
  const most = Math.max(1, ...runs.flatMap((run) => Object.keys(run.passes).map(Number)));
  const [band, width] = [Math.max(14, Math.min(60, 190 / runs.length)), 520 / most];
  const x = (passes) => 30 + (Math.max(1, passes) - 1) * width;
  const plot = svg("svg", { viewBox: `0 0 560 ${band * runs.length + 25}` });
  runs.forEach((run, index) => {
    const [base, tallest] = [band * (index + 1), Math.max(...Object.values(run.passes))];
    plot.append(svg("line", { x1: 30, x2: 550, y1: base, y2: base }), label(22, base, "end", `${index + 1}.`));
    for (const [passes, items] of Object.entries(run.passes)) {
      const height = Math.max(1, (0.85 * band * items) / tallest);
      const bar = { x: x(passes) + 0.05 * width, y: base - height, width: 0.9 * width, height, fill: colour(index) };
      plot.append(svg("rect", bar, svg("title", {}, `${items} items took ${passes}`)));
    }
  });
  for (let passes = 1; passes <= most; passes += Math.ceil(most / 16)) {
    plot.append(label(x(passes) + width / 2, band * runs.length + 17, "middle", String(passes)));
  }
  return html("figure", {}, html("figcaption", {}, "FULL passes an item"), plot);
}

for (const { name, runs } of groups) {
  const isScored = runs.length > 1 && runs.some((run) => run.score !== null);
  const plots = html("div", { class: "plots" }, isScored && tradeFigure(runs), spreadFigure(runs));
  const details = html("details", {}, html("summary", {}, "Plots"), plots);
  details.open = groups.length === 1 && runs.length > 1 && innerWidth > 640;
  $("runs").append(html("section", {}, groups.length > 1 && html("h2", {}, name), table(runs), details));
}
const everyRun = groups.flatMap((group) => group.runs);
$("demo").hidden = !everyRun.some((run) => run.model === "demo");
$("similarity").hidden = !everyRun.some((run) => run.metric === "similarity" && run.score !== null);
$("legend").hidden = !items.some((item) => item.cells.some((cell) => cell[MARKS]?.length));

