// What is compared. The address holds it, so a change is a place that Back returns from.
/** @import { Study } from "./answers.js" */
import { go, linkTo } from "../navigation.js";
import { store } from "../store.js";

/** @param {string | null} keys */
function listed(keys) {
  return keys?.split(",").filter(Boolean) ?? [];
}

/**
 * The places of its chosen arms.
 * @param {Study} study
 */
export function chosenArms({ id, arms }) {
  const keys = listed(store.arms);
  return [...arms.keys()].filter((place) => keys.includes(id) || keys.includes(`${id}.${place}`));
}

export function chosenStudies() {
  return (store.studies ?? []).filter((study) => chosenArms(study).length);
}

export function chosenRuns() {
  return listed(store.overlaid);
}

/**
 * @param {Study} study
 * @param {number[]} places
 */
export function chooseArms({ id, arms }, places) {
  const others = listed(store.arms).filter((key) => key.split(".")[0] !== id);
  const own = places.length === arms.length ? [id] : places.map((place) => `${id}.${place}`);
  go(linkTo({ arms: String([...others, ...own]) }));
}

/**
 * @param {string} id
 * @param {boolean} isChosen
 */
export function chooseRun(id, isChosen) {
  const others = chosenRuns().filter((other) => other !== id);
  const overlaid = String(isChosen ? [...others, id] : others) || null;
  go(linkTo({ arms: store.arms ?? "", overlaid }));
}

/** @param {string} id */
export function linkToStudy(id) {
  return linkTo({ tab: "compare", arms: id, overlaid: null, metric: null, threshold: null });
}
