/** @import { Relabelling, Retelling } from "./answers.js" */
import { make } from "../dom.js";
import { percent } from "../format.js";
import { button } from "../parts/choices.js";
import { Panel } from "../parts/panel.js";
import { faded, token } from "../theme.js";
import { keepAnswered } from "./calls.js";
import { lead } from "./controls.js";
import { axis, caption, decimal, lessonChart, table } from "./figures.js";

const STRATEGIES = {
  future: "What this step or a later one reached.",
  final: "Where the episode ended.",
  episode: "What any step reached, earlier too.",
};

/** @param {HTMLElement} page */
export function buildHindsight(page) {
  const seeds = { episode_seed: 0, seed: 0 };
  /** @param {keyof typeof seeds} name */
  const advance = (name) => () => {
    seeds[name] += 1;
    refresh();
  };
  page.append(
    lead(
      "An episode that misses its goal reaches others. Hindsight pretends we wanted those.",
      button("Another episode", advance("episode_seed")),
      button("Relabel again", advance("seed"), { className: "primary" }),
    ),
  );
  const views = [
    storedView(page),
    ...Object.entries(STRATEGIES).map(([name, rule]) => strategyView(page, name, rule)),
    rewardsView(page),
    ...Object.keys(STRATEGIES).map((name) => sourcesView(page, name)),
  ];
  const refresh = keepAnswered(
    "relabelling",
    () => seeds,
    (/** @type {Relabelling | string} */ lesson) => {
      for (const show of views) show(lesson);
    },
  );
}

/**
 * @param {number[]} values
 * @param {string} kind
 * @param {number} [flipped]
 */
function bits(values, kind, flipped) {
  const cells = values.map((bit, index) =>
    make("i", { className: `${bit ? "on" : ""} ${index === flipped ? "flipped" : ""}` }, `${bit}`),
  );
  return make("span", { className: `bits ${kind}` }, ...cells);
}

/** @param {HTMLElement} page */
function storedView(page) {
  const heading = {
    id: "lesson-played",
    title: "As played",
    help: "Eight random flips of eight bits. Each row shows the bits after its step, with the flipped one outlined. The reward is −1 unless they match the goal, and then it is 0. The buffer keeps these rows as they are.",
  };
  const rows = make("div");
  const panel = new Panel(page, heading, rows);
  const goal = caption(panel);
  return (/** @type {Relabelling | string} */ lesson) => {
    if (typeof lesson === "string") return panel.cover(lesson);
    panel.show("never reaches its goal");
    const steps = lesson.steps.map(({ achieved, action, reward }, step) => ({
      cells: [`${step + 1}`, bits(achieved, "stored", action), decimal(reward)],
    }));
    rows.replaceChildren(table(["step", "bits reached", "reward"], steps));
    goal.replaceChildren("The goal was ", bits(lesson.goal, "wanted"));
  };
}

/**
 * @param {HTMLElement} page
 * @param {string} name
 * @param {string} rule
 */
function strategyView(page, name, rule) {
  const heading = {
    id: `lesson-${name}`,
    title: name,
    help: "The same steps as the buffer draws them, each with a new goal and the step that reached it. A row turns gold when its own step reached the new goal: its reward becomes 0, and it ends the episode.",
  };
  const rows = make("div");
  const panel = new Panel(page, heading, rows);
  caption(panel, rule);
  return (/** @type {Relabelling | string} */ lesson) => {
    if (typeof lesson === "string") return panel.cover(lesson);
    const steps = lesson.strategies[name].rows.map(({ goal, source, reward }, step) => ({
      cells: [`${step + 1}`, bits(goal, "relabelled"), `${source + 1}`, decimal(reward)],
      className: reward ? "" : "reached",
    }));
    const reached = steps.filter(({ className }) => className).length;
    panel.show(`${reached} of ${steps.length} rows succeed`);
    rows.replaceChildren(table(["step", "new goal", "from", "reward"], steps));
  };
}

/** @param {HTMLElement} page */
function rewardsView(page) {
  const heading = {
    id: "lesson-rewards",
    title: "Rows that succeed",
    help: "The share of this episode’s rows with a reward of 0, over hundreds of relabellings. As played there are none, so every action looks as bad as any other.",
  };
  return lessonChart(page, heading, (/** @type {Relabelling} */ { steps, strategies }) => {
    const played = steps.filter(({ reward }) => !reward).length / steps.length;
    const shares = [played, ...Object.values(strategies).map((each) => each.success_share)];
    const bars = {
      type: "bar",
      x: ["played", ...Object.keys(strategies)],
      y: shares,
      text: shares.map(percent),
      textposition: "outside",
      textfont: { color: token("ink") },
      cliponaxis: false,
      marker: { color: token("success") },
      hoverinfo: "skip",
    };
    const range = [0, 1.2 * Math.max(...shares)];
    return {
      traces: [bars],
      x: axis("goal", { tickangle: 0, showgrid: false }),
      y: axis("share of rows", { tickformat: ".0%", autorange: false, range }),
    };
  }).present;
}

/**
 * @param {HTMLElement} page
 * @param {string} name
 */
function sourcesView(page, name) {
  const heading = {
    id: `lesson-${name}-sources`,
    title: `Where ${name} finds goals`,
    help: "Each row is a step being relabelled, and each column a step whose bits became its goal. The stronger the colour, the more often. Cells on the diagonal always succeed.",
  };
  return lessonChart(page, heading, (/** @type {Relabelling} */ { strategies }) => ({
    traces: [heatmap(strategies[name])],
    x: axis("goal from step", { dtick: 1, showgrid: false }),
    y: axis("step relabelled", { dtick: 1, showgrid: false, autorange: "reversed" }),
    layout: { hovermode: "closest" },
  })).present;
}

/** @param {Retelling} retelling */
function heatmap({ source_shares }) {
  return {
    type: "heatmap",
    z: source_shares,
    x0: 1,
    y0: 1,
    zmin: 0,
    zmax: 1,
    xgap: 2,
    ygap: 2,
    // Steep at first, so that a rare source is still told from none.
    colorscale: [
      [0, faded("relabelled", 0.04)],
      [0.15, faded("relabelled", 0.4)],
      [1, faded("relabelled", 1)],
    ],
    showscale: false,
    hovertemplate: "step %{y} takes its goal from step %{x}: %{z:.0%}<extra></extra>",
  };
}
