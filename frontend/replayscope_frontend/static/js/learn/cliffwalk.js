/** @import { CliffwalkArm, CliffwalkRace } from "./answers.js" */
import { make } from "../dom.js";
import { count, number } from "../format.js";
import { slider, toolbar } from "./controls.js";
import { axis, caption, curve, lessonChart, table, threshold } from "./figures.js";
import { NOT_RACED, raceControls } from "./race.js";

const HEADING = {
  id: "lesson-cliffwalk",
  title: "Blind Cliffwalk",
  help: "The mean squared gap between the learnt and the true Q-values, as each learner replays the same memory one step at a time. Lower is better, and a learner stops at the dashed line. Every step starts at priority 1, so the prioritized learner first has to see most of them once.",
};

/** @param {HTMLElement} page */
export function buildCliffwalk(page) {
  const states = slider("n", 12, { min: 4, max: 13, step: 1 });
  const alpha = slider("α", 0.6, { min: 0, max: 1, step: 0.05 });
  alpha.input.ariaLabel = "α of the race";
  const settings = () => ({ states: states.input.valueAsNumber, alpha: alpha.input.valueAsNumber });
  const chart = lessonChart(page, HEADING, figure);
  const scores = make("div", { className: "scores" });
  chart.element.append(scores);
  caption(
    chart,
    "Cross n states, where one wrong action ends the walk. The memory holds every possible walk, ",
    "and only one is rewarded.",
  );
  const controls = raceControls(page, "cliffwalk_race", settings, show);
  chart.element.append(toolbar(states.element, alpha.element, ...controls));

  /** @param {CliffwalkRace | string} race */
  function show(race) {
    chart.present(race);
    scores.replaceChildren(typeof race === "string" ? "" : scoreTable(race));
  }
  show(NOT_RACED);
}

/** @param {CliffwalkRace} race */
function figure({ arms: { uniform, prioritized }, stored, solved_below }) {
  return {
    traces: [
      curve("uniform", uniform.updates, uniform.errors, "loss", "dot"),
      curve("prioritized", prioritized.updates, prioritized.errors, "loss"),
    ],
    x: axis("updates", { rangemode: "tozero" }),
    y: axis("mean squared error of Q", { type: "log", dtick: 1 }),
    hasLegend: true,
    aside: `1 reward in ${count(stored)} steps`,
    layout: { shapes: [threshold("solved", solved_below)] },
  };
}

/** @param {CliffwalkRace} race */
function scoreTable({ arms, is_over }) {
  /** @param {CliffwalkArm} arm */
  const outcome = ({ is_solved }) => (is_solved ? "solved" : is_over ? "gave up" : "learning");
  const rows = Object.entries(arms).map(([name, arm]) => ({
    cells: [name, number(arm.updates.at(-1) ?? null), count(arm.rewards_drawn), outcome(arm)],
  }));
  return table(["sampler", "updates", "draws of the reward", "state"], rows);
}
