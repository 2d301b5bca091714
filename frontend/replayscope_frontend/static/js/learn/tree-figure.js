/** @import { TreeDraw } from "./answers.js" */
import { make } from "../dom.js";
import { shape } from "./figures.js";

/**
 * A strip of masses, the tree over them, and a column of numbers under each leaf.
 * @param {number[]} firstErrors
 * @param {() => void} onEdit
 */
export function treeFigure(firstErrors, onEdit) {
  const errors = [...firstErrors];
  const inputs = errors.map((error, slot) => {
    const limits = { min: "0", max: "99", step: "0.1", required: true };
    const input = make("input", { type: "number", ...limits, value: `${error}` });
    input.ariaLabel = `TD error of slot ${slot}`;
    input.onchange = () => {
      if (!input.reportValidity()) return;
      errors[slot] = input.valueAsNumber;
      onEdit();
    };
    return input;
  });
  const strip = make("div", { className: "strip", ariaHidden: "true" });
  const nodes = make("div", { className: "nodes", role: "img", ariaLabel: "The sum tree" });
  const results = make("tbody");
  const slots = errors.map((_, slot) => String(slot));
  const given = make("tbody", {}, row("slot", slots), row("|TD error|", inputs));
  return {
    errors,
    element: make("div", { className: "tree" }, strip, nodes, make("table", {}, given, results)),
    /** @param {TreeDraw} tree */
    draw(tree) {
      strip.replaceChildren(...drawStrip(tree));
      nodes.replaceChildren(...drawNodes(tree));
      const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(1)}%`;
      const weight = (/** @type {number} */ value) => value.toFixed(2);
      const most = Math.max(...tree.chances);
      results.replaceChildren(
        row("chance", bars(tree.chances, most, percent)),
        row("weight", bars(tree.weights, 1, weight)),
        row("influence", bars(tree.influence, most, percent)),
      );
    },
  };
}

/**
 * @param {string} name
 * @param {(Node | string)[]} cells
 */
function row(name, cells) {
  const heading = make("th", { scope: "row" }, name);
  return make("tr", {}, heading, ...cells.map((cell) => make("td", {}, cell)));
}

/**
 * @param {number[]} values
 * @param {number} full
 * @param {(value: number) => string} format
 */
function bars(values, full, format) {
  return values.map((value) => {
    const bar = make("span", { className: "bar" }, format(value));
    bar.style.setProperty("--share", `${(100 * value) / full}%`);
    return bar;
  });
}

/**
 * Marks a part of the descent, which the style sheet lights up in order of depth.
 * @template {HTMLElement | SVGElement} Part
 * @param {Part} element
 * @param {number} depth
 */
function visited(element, depth) {
  element.classList.add("visited");
  element.style.setProperty("--depth", `${depth}`);
  return element;
}

/** @param {TreeDraw} tree */
function drawStrip({ chances, levels, descent, slot }) {
  const stretches = chances.map((chance, index) => {
    const stretch = make("span", {}, chance > 0.02 ? String(index) : "");
    stretch.style.width = `${100 * chance}%`;
    return index === slot ? visited(stretch, levels.length - 1) : stretch;
  });
  const dart = make("b", {}, descent[0].target.toFixed(2));
  dart.style.left = `${(100 * descent[0].target) / levels[0][0]}%`;
  return [...stretches, dart];
}

/** @param {TreeDraw} tree */
function drawNodes({ levels, descent }) {
  /** @type {(depth: number, node: number) => [string, string]} */
  const place = (depth, node) => [
    `${(100 * (node + 0.5)) / levels[depth].length}%`,
    `${(100 * depth) / (levels.length - 1)}%`,
  ];
  const edges = shape("svg", {});
  const boxes = levels.flatMap((sums, depth) =>
    sums.map((sum, node) => {
      const [x2, y2] = place(depth, node);
      const isOnPath = descent[depth].node === node;
      if (depth) {
        const [x1, y1] = place(depth - 1, node >> 1);
        const edge = shape("line", { x1, y1, x2, y2 });
        edges.append(isOnPath ? visited(edge, depth - 0.5) : edge);
      }
      const box = make("span", {}, sum.toFixed(2));
      Object.assign(box.style, { left: x2, top: y2 });
      return isOnPath ? visited(box, depth) : box;
    }),
  );
  return [edges, ...boxes];
}

/** @param {TreeDraw} tree */
export function narrateDescent({ levels, descent, slot }) {
  const turns = descent.slice(1).map(({ node, target }, above) => {
    const [held, left] = [descent[above].target, levels[above + 1][node - (node % 2)]];
    return node % 2
      ? `${held.toFixed(2)} ≥ ${left.toFixed(2)}: go right with ${target.toFixed(2)}. `
      : `${held.toFixed(2)} < ${left.toFixed(2)}: go left. `;
  });
  const start = `A random point below ${levels[0][0].toFixed(2)} is compared with each left child. `;
  return [
    ...[start, ...turns].map((text, depth) => visited(make("span", {}, text), depth)),
    visited(make("strong", {}, `Slot ${slot} is drawn.`), turns.length),
  ];
}
