"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { groups, pictures } = data;
const items = data.items.map(([group, position, id, question, references, cells], place) => ({
  group, position, id, question, references, cells, pictured: data.pictured[place],
}));
// A cell is one run's result for one item, or 0 if the run has none. These are its places.
const [TEXT, FLAGS, PASSES, SCORE, CONFIDENCE, LIKENESS, MARKS, QUESTION] = Array(8).keys();
const [FAILED, CUT_OFF, LOOPS] = [1, 2, 4];

const COLOURS = ["#5d6673", "#1f66c1", "#c2570c", "#1b7f4b", "#8a3ffc", "#b3261e", "#00798c"];
const colour = (index) => COLOURS[index % COLOURS.length];
const count = (value) => value.toLocaleString("en");
const short = (value) => (value === null ? "" : String(Number(value.toPrecision(3))));
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Strings become text nodes, so nothing in the results is ever read as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const runName = (run, index) => `${index + 1}. ${run.name}`;
const runTitle = (run, index) =>
  html("span", { class: "run", style: `color: ${colour(index)}`, title: run.file }, runName(run, index));

