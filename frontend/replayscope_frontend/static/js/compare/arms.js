// How an arm and its runs are told apart, in every panel alike.
/** @import { Arm, ArmRun, Axis } from "./answers.js" */
import { make } from "../dom.js";

const COLOURS = 8;
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down"];
const GLYPHS = ["●", "■", "◆", "▲", "▼"];

/** @type {Record<Axis, string>} */
export const AXIS_TITLES = {
  steps: "environment step",
  updates: "update",
  seconds: "seconds of running",
};

/**
 * The name of a theme token.
 * @param {number} place
 */
export function colourOf(place) {
  return `arm-${place % COLOURS}`;
}

/**
 * So that colour is never the only sign, and arms still differ once the colours run out.
 * @param {number} place
 */
export function symbolOf(place) {
  return SYMBOLS[place % SYMBOLS.length];
}

/** @param {number} place */
export function swatch(place) {
  const mark = make("span", { className: "swatch", ariaHidden: "true" });
  mark.dataset.glyph = GLYPHS[place % GLYPHS.length];
  mark.style.color = `var(--${colourOf(place)})`;
  return mark;
}

/** @param {Arm} arm */
export function isSingleRun(arm) {
  return !arm.key.includes(".");
}

/**
 * @param {Arm} arm
 * @param {ArmRun} run
 */
export function runLabel(arm, run) {
  return isSingleRun(arm) ? arm.label : `${arm.label}, seed ${run.seed}`;
}

/** @param {ArmRun} run */
export function isPending({ state }) {
  return ["waiting", "created", "running", "paused"].includes(state);
}

/** @param {number[]} values at least one */
export function median(values) {
  const sorted = values.toSorted((a, b) => (a === b ? 0 : a - b));
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
