/** @import { Diagnostics } from "./answers.js" */
import { find } from "../dom.js";
import { Lookup, whyWaiting } from "../lookup.js";
import { Chart } from "../parts/chart.js";
import { whyNoUpdates } from "../parts/time-chart.js";
import { store } from "../store.js";
import { mountDiagnostics } from "./diagnostics.js";
import { DRAW_CHARTS } from "./draws.js";
import { LEARNING_CHARTS } from "./learning.js";
import { mountOverestimation } from "./overestimation.js";

export function mountSampler() {
  const tab = find("#sampler", HTMLElement);
  /** @type {Lookup<Diagnostics>} */
  const diagnostics = new Lookup(tab, "diagnostics", () => (store.frame?.batch ? {} : null));
  const whyNothing = () => {
    const { frame } = store;
    return (
      diagnostics.reason || (frame && !frame.batch ? whyNoUpdates(frame) : whyWaiting("Measuring…"))
    );
  };
  mountDiagnostics(tab, diagnostics, whyNothing);
  for (const { describe, ...heading } of [...DRAW_CHARTS, ...LEARNING_CHARTS]) {
    const figure = () => (diagnostics.value ? describe(diagnostics.value) : whyNothing());
    const chart = new Chart(tab, heading, figure, { keys: ["names"] });
    diagnostics.onAnswer.push(chart.redraw);
  }
  mountOverestimation(tab);
}
