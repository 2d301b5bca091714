/** @import { Maybe } from "../types.js" */
import { number, percent } from "../format.js";
import { store } from "../store.js";
import { token } from "../theme.js";
import { band, line, mountChart, stepAxis, titled } from "./chart.js";

const SMOOTHED_POINTS = 15;

export function mountReturns() {
  mountChart("returns", ({ run }) => {
    const { episode_return: training, eval_return: greedy, success_rate: success } = store.metrics;
    if (!training?.step.length && !greedy?.step.length) return "No episode has ended yet.";
    const smoothed = runningMean(training.mean);
    /** @type {object[]} */
    const traces = [
      ...band(training, "return"),
      line("training", training.step, smoothed, "return"),
      {
        ...line("greedy", greedy.step, greedy.mean, "return"),
        mode: "markers",
        marker: {
          symbol: "diamond",
          size: 7,
          color: token("surface"),
          line: { color: token("return"), width: 1.5 },
        },
      },
    ];
    const figure = { traces, x: stepAxis(), y: titled("return"), hasLegend: true };
    const aside = `recent ${number(smoothed.at(-1) ?? null)}`;
    if (!success.step.length) return { ...figure, aside };

    traces.push({
      ...line("success rate", success.step, success.mean, "success"),
      mode: "lines+markers",
      yaxis: "y2",
      hovertemplate: "%{y:.0%}",
    });
    const share = {
      tickformat: ".0%",
      tickmode: "auto",
      fixedrange: true,
      autorange: false,
      range: [-0.05, 1.05],
    };
    return {
      ...figure,
      y2: { ...titled("greedy success"), ...share },
      aside: `${aside} · success ${percent(run.success_rate)}`,
    };
  });
}

/** @param {Maybe[]} values */
function runningMean(values) {
  return values.map((_, end) => {
    const recent = values
      .slice(Math.max(end + 1 - SMOOTHED_POINTS, 0), end + 1)
      .filter((value) => value !== null);
    return recent.length ? recent.reduce((sum, value) => sum + value) / recent.length : null;
  });
}
