/** @import { Run } from "../types.js" */
import { find, make, setText } from "../dom.js";
import { count, MISSING, number, percent } from "../format.js";
import { keepDrawn } from "../scheduler.js";
import { store } from "../store.js";

/** @type {[id: string, label: string, read: (run: Run) => string | null][]} */
const VITALS = [
  ["env", "Environment", (run) => run.config.env],
  ["kind", "Buffer", (run) => run.config.buffer.kind],
  ["step", "Step", (run) => `${count(run.step)} of ${count(run.config.total_steps)}`],
  [
    "speed",
    "Steps a second",
    (run) => (run.evaluating ? "evaluating" : number(run.steps_per_second, 2)),
  ],
  ["updates", "Updates", (run) => count(run.updates)],
  ["episodes", "Episodes", (run) => count(run.episodes)],
  ["epsilon", "Exploration ε", (run) => run.epsilon?.toFixed(3) ?? MISSING],
  ["beta", "Correction β", (run) => run.beta?.toFixed(3) ?? "not used"],
  ["return", "Greedy return", (run) => number(run.eval_return)],
  ["success", "Success", (run) => (run.success_rate === null ? null : percent(run.success_rate))],
  ["device", "Device", (run) => run.device],
];

export function mountVitals() {
  const list = find("#vitals", HTMLElement);
  const items = VITALS.map(([id, label, read]) => {
    const value = make("dd", { id: `vital-${id}` }, MISSING);
    return { read, value, item: list.appendChild(make("div", {}, make("dt", {}, label), value)) };
  });
  keepDrawn(list, ["frame"], () => {
    for (const { read, value, item } of items) {
      const text = store.frame ? read(store.frame.run) : MISSING;
      item.hidden = text === null;
      setText(value, text ?? "");
    }
  });
}
