/** @import { Run } from "../types.js" */
import { request } from "../api.js";
import { find } from "../dom.js";
import { count } from "../format.js";
import { canTrain } from "../run-state.js";
import { nest } from "../settings.js";
import { store, update, watch } from "../store.js";
import { openDialog, runMaker } from "./dialog.js";
import { fields, fillFields, loadFields, markVaried, readFields } from "./fields.js";

export function mountFork() {
  const button = find("#fork", HTMLButtonElement);
  button.addEventListener("click", () => {
    if (store.frame) open(store.frame.run).catch((error) => update({ notice: error.message }));
  });
  watch(["frame", "isStreamLost"], () => {
    const run = store.frame?.run;
    button.disabled = !run || store.isStreamLost || forkStep(run) === null;
  });
}

/**
 * A run that is being trained here is saved first. Any other is forked from its checkpoint.
 * @param {Run} run
 */
function forkStep(run) {
  return canTrain(run) ? run.step : run.checkpoint_step;
}

/** @param {Run} run */
function forkPlace(run) {
  if (run.findings.some(({ code }) => code === "non-finite")) return "the last sound checkpoint";
  if (canTrain(run) && run.state === "running") return "wherever this one has got to";
  return `step ${count(forkStep(run) ?? 0)}`;
}

/** @param {Run} run */
async function open(run) {
  const { fixed_in_a_fork } = await loadFields();
  markVaried(new Map());
  fillFields({ ...run.config, name: `${run.name} · fork` }, fixed_in_a_fork);
  const inherited = new Map([...fields].map(([key, field]) => [key, JSON.stringify(field.read())]));
  const step = forkStep(run) ?? 0;
  const hasNoStepsLeft = step >= run.config.total_steps;
  if (hasNoStepsLeft) fields.get("total_steps")?.write(2 * step);

  const hint = `A new run goes on from ${forkPlace(run)}, with the same buffer and networks and your changes.`;
  const changes = () =>
    [...readFields()].filter(([key, value]) => JSON.stringify(value) !== inherited.get(key));
  openDialog({
    title: `Fork “${run.name}”`,
    hint: hasNoStepsLeft ? `${hint} No steps were left, so total_steps is doubled.` : hint,
    hasPresets: false,
    ...runMaker("Fork", () => request("POST", `runs/${run.id}/fork`, nest(new Map(changes())))),
  });
}
