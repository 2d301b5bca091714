/** @import { Cost, ListCost } from "./answers.js" */
import { count } from "../format.js";
import { button, segments } from "../parts/choices.js";
import { ask, WAITING, whenOpen } from "./calls.js";
import { axis, curve, lessonChart } from "./figures.js";

const SIZES = [1_000, 10_000, 25_000, 50_000, 75_000, 100_000];

/** @param {HTMLElement} page */
export function buildListCost(page) {
  /** @type {"add" | "draw"} */
  let timed = "add";
  const again = button("Measure again", measure);
  const choice = segments("Timed call", { add: "add a step", draw: "draw 64" }, (value) => {
    timed = value;
    time.redraw();
  });
  const memory = lessonChart(
    page,
    {
      id: "lesson-memory",
      title: "A list grows",
      help: "Memory allocated for CartPole-sized steps, measured on the server just now. A Python list of tuples grows with every step. The ring sets its arrays aside once and then overwrites them.",
      tools: [again],
    },
    (/** @type {ListCost[]} */ costs) =>
      figure(costs, "bytes", "steps added", ["list", `ring of ${count(costs[0].ring_capacity)}`]),
  );
  const time = lessonChart(
    page,
    {
      id: "lesson-time",
      title: "Time per call",
      help: "The time of one call when a list and a ring each keep this many steps. To drop its oldest step the list moves all the others, and to draw it stacks tuples into arrays. The ring checks and copies one row, which makes it the slower at small sizes. A busy machine adds noise.",
      tools: [choice.element],
    },
    (/** @type {ListCost[]} */ costs) =>
      figure(costs, timed, "steps kept", [timed === "add" ? "list with pop(0)" : "list", "ring"]),
  );

  /** @param {ListCost[] | string} costs */
  function show(costs) {
    for (const chart of [memory, time]) chart.present(costs);
  }

  let round = 0;
  async function measure() {
    const thisRound = ++round;
    /** @type {ListCost[]} */
    const costs = [];
    show(WAITING);
    for (const steps of SIZES) {
      await whenOpen(page);
      const cost = await ask("list_cost", { steps });
      if (round !== thisRound) return;
      if (typeof cost === "string") return show(cost);
      costs.push(cost);
      show(costs);
    }
  }
  measure();
}

/**
 * @param {ListCost[]} costs
 * @param {keyof Cost} key
 * @param {string} across
 * @param {[list: string, ring: string]} names
 */
function figure(costs, key, across, names) {
  const [title, scale] = key === "bytes" ? ["memory (MB)", 1e-6] : ["time (µs)", 1e6];
  const steps = costs.map((cost) => cost.steps);
  const list = costs.map((cost) => cost.list[key] * scale);
  const ring = costs.map((cost) => cost.ring[key] * scale);
  const traces = [
    curve(names[0], steps, list, "stored", "dot"),
    curve(names[1], steps, ring, "stored"),
  ];
  return {
    traces: traces.map((trace) => ({ ...trace, mode: "lines+markers" })),
    x: axis(across, { autorange: false, range: [0, 1.03 * Math.max(...SIZES)] }),
    y: axis(title, { rangemode: "tozero" }),
    hasLegend: true,
  };
}
