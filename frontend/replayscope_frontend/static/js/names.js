/** @import { Names } from "./types.js" */
import { number } from "./format.js";
import { Lookup } from "./lookup.js";
import { store, update, watch } from "./store.js";

/** Keeps the store's names of features and actions in step with the chosen run. */
export function followNames() {
  /** @type {Lookup<Names>} */
  const names = new Lookup(document.body, "names", () => ({}), { everyMs: Infinity });
  watch(["runId"], () => update({ names: null }));
  // They outlast a resume, and so do the filters and axes that were chosen from them.
  names.onAnswer.push(() => update({ names: store.names ?? names.value }));
}

/** @param {number} action */
export function actionName(action) {
  return store.names?.actions[action - store.names.first_action] ?? number(action);
}

/** @param {{ terminated: boolean, truncated: boolean }} step */
export function endingOf({ terminated, truncated }) {
  return terminated ? "terminated" : truncated ? "truncated" : "none";
}

/** A uniform buffer has no priorities, and shows its last TD errors in their place. */
export function priorityName() {
  return store.frame?.buffer.priorities.source === "td_error" ? "|TD error|" : "priority";
}
