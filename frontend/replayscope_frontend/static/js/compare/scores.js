/** @import { Drawn } from "./aim.js" */
/** @import { Arm, Compared, Host } from "./answers.js" */
import { make, setText } from "../dom.js";
import { count, MISSING, number } from "../format.js";
import { Chart } from "../parts/chart.js";
import { plain, titled } from "../parts/traces.js";
import { store } from "../store.js";
import { faded, token } from "../theme.js";
import { aimAtRuns } from "./aim.js";
import { colourOf, runLabel, symbolOf } from "./arms.js";
import { armCell, grid } from "./grid.js";

const LABEL_LETTERS = 22;
const LETTER_PIXELS = 6.3;
const FEW_SEEDS = 6;
const HELP = `A run’s final score is the mean return of its last greedy evaluation, and each small dot
is one. The large mark is their interquartile mean (IQM): the mean without the lowest and the highest
quarter. Its bar is a 95% bootstrap interval. Judge a difference by the verdict, and not by whether bars
overlap.`;

/**
 * @param {Element} parent
 * @param {Host} host
 */
export function mountScores(parent, host) {
  const shown = () => store.compared?.comparison.arms ?? [];
  const heading = { id: "scores", title: "Final score", help: HELP };
  const chart = new Chart(parent, heading, () => figure(shown()), {
    keys: ["compared"],
    subject: () => String(shown().map(({ key }) => key)),
  });
  const table = grid("Final scores");
  chart.body.after(table.element);
  const note = make("p", { className: "note caution" });
  table.element.after(note);
  aimAtRuns(chart, () => shown().flatMap(dotsOf), host);

  /** @param {Compared} compared */
  return ({ comparison: { arms } }) => {
    setText(note, cautionOn(arms));
    table.fill(
      ["Arm", "IQM", "95% interval", "Scored", "Failed"],
      arms.map((arm, place) => {
        const failed = arm.runs.filter(({ state }) => state === "failed").length;
        return [
          armCell(arm, place),
          number(arm.iqm),
          arm.interval?.map((end) => number(end)).join(" to ") ?? MISSING,
          `${count(dotsOf(arm, place).length)} of ${count(arm.runs.length)}`,
          { text: count(failed), className: failed ? "failure" : "" },
        ];
      }),
    );
  };
}

/** @param {Arm[]} arms */
function cautionOn(arms) {
  if (arms.some((arm, place) => arm.interval && dotsOf(arm, place).length < FEW_SEEDS)) {
    return `With under ${FEW_SEEDS} scores, an interval holds the true IQM less often than 95% of the time.`;
  }
  return arms.some(({ interval }) => interval && interval[0] === interval[1])
    ? "An interval of no width means that the scores tie, not that every seed would."
    : "";
}

/**
 * Spread out below the arm's bar, so that tied scores can all be seen.
 * @param {Arm} arm
 * @param {number} place
 * @returns {Drawn[]}
 */
function dotsOf(arm, place) {
  return arm.runs.flatMap((run, index) => {
    if (run.score === null) return [];
    const points = [[run.score, place + 0.04 + (0.32 * index) / arm.runs.length]];
    return { id: run.run_id, label: `${runLabel(arm, run)}: ${number(run.score)}`, place, points };
  });
}

/**
 * At most two, each with its end kept, which is where a value stands.
 * @param {string} label
 */
function tickLines(label) {
  const parts = label.length > LABEL_LETTERS ? label.split(" · ") : [label];
  const half = Math.ceil(parts.length / 2);
  return [parts.slice(0, half).join(" · "), parts.slice(half).join(" · ")]
    .filter(Boolean)
    .map((line) =>
      line.length > LABEL_LETTERS ? `${line.slice(0, 10)}…${line.slice(11 - LABEL_LETTERS)}` : line,
    );
}

/** @param {Arm[]} arms */
function figure(arms) {
  if (arms.every(({ iqm }) => iqm === null)) return "No run has a final score yet.";
  const labels = arms.map(({ label }) => tickLines(label));
  const left = 34 + LETTER_PIXELS * Math.max(...labels.flat().map(({ length }) => length));
  return {
    traces: arms.flatMap(armTraces),
    x: titled("final greedy return"),
    y: {
      ...titled("arm"),
      tickvals: [...arms.keys()],
      ticktext: labels.map((lines) => lines.map(plain).join("<br>")),
      range: [arms.length - 0.5, -0.5],
      autorange: false,
      fixedrange: true,
      showgrid: false,
    },
    aside: "IQM and 95% interval",
    layout: { hovermode: "closest", margin: { l: left, r: 18, t: 6, b: 40, autoexpand: false } },
  };
}

/**
 * @param {Arm} arm
 * @param {number} place
 */
function armTraces(arm, place) {
  const [color, dots, y] = [token(colourOf(place)), dotsOf(arm, place), place - 0.14];
  const runs = {
    x: dots.map(({ points }) => points[0][0]),
    y: dots.map(({ points }) => points[0][1]),
    mode: "markers",
    marker: { size: 6, color: faded(colourOf(place), 0.6) },
    hoverinfo: "skip",
  };
  const bar = { x: arm.interval ?? [], y: [y, y], mode: "lines", hoverinfo: "skip" };
  const middle = { x: [arm.iqm], y: [y], mode: "markers" };
  const marker = { size: 12, color, symbol: symbolOf(place) };
  return [
    runs,
    { ...bar, line: { width: 4, color } },
    {
      ...middle,
      marker: { ...marker, line: { width: 1.5, color: token("surface") } },
      hovertemplate: "IQM %{x:.4~g}<extra></extra>",
    },
  ];
}
