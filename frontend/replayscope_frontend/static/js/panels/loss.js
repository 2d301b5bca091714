import { number } from "../format.js";
import { store } from "../store.js";
import { band, line, logAxis, mountChart, stepAxis, whyNoUpdates } from "./chart.js";

export function mountLoss() {
  mountChart("loss", (frame) => {
    const { loss } = store.metrics;
    if (!frame.batch || !loss?.step.length) return whyNoUpdates(frame);
    const name = frame.run.config.agent.loss === "huber" ? "Huber loss" : "squared error";
    // Over about one decade, Plotly would label every digit, one on top of another.
    const values = [...loss.min, ...loss.max].filter(Boolean).map(Number);
    const isNarrow = Math.max(...values) < 100 * Math.min(...values);
    return {
      traces: [...band(loss, "loss"), line("loss", loss.step, loss.mean, "loss")],
      x: stepAxis(),
      y: { ...logAxis(name), exponentformat: "e", nticks: isNarrow ? 3 : 0 },
      aside: `latest ${frame.batch.loss === null ? "not finite" : number(frame.batch.loss)}`,
    };
  });
}
