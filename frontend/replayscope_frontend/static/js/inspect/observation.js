/** @import { Lookup } from "../lookup.js" */
/** @import { Inspection } from "./answers.js" */
import { make, setText, textTable } from "../dom.js";
import { count, measured, observations, partsOf } from "../format.js";
import { Panel } from "../parts/panel.js";
import { store } from "../store.js";
import { follow, NOT_KEPT } from "./inspected.js";

const MOST_LISTED_FEATURES = 12;
const HELP = `What the agent saw before and after the action, feature by feature. With a frame stack,
these are the newest frames. Once a slot is overwritten, the values come from the kept batch: there
the next observation is the one at the end of the n-step window, and a relabelled row has its new
goal.`;

/**
 * @param {Element} parent
 * @param {Lookup<Inspection>} inspection
 */
export function mountObservation(parent, inspection) {
  const table = textTable("Observation", ["Feature", "Before", "After", "Change"]);
  const scroller = make("div", { className: "scroller", tabIndex: 0 }, table.element);
  const panel = new Panel(
    parent,
    { id: "observation", title: "Observation", help: HELP },
    scroller,
  );
  follow(inspection, panel, ({ stored, draw }) => {
    const step = stored ?? draw;
    if (!step || !store.names) return panel.cover(NOT_KEPT);
    const sides = [step.obs, step.next_obs].map((obs) => (stored ? partsOf(obs) : newest(obs)));
    const rows = Object.entries(store.names.features).flatMap(([key, names]) =>
      rowsFor(key, names, sides[0][key], sides[1][key]),
    );
    table.fill(rows);
    const nStep = store.frame?.run.config.buffer.n_step ?? 1;
    setText(table.element.rows[0].cells[2], stored || nStep === 1 ? "After" : `≤${nStep} steps on`);
    table.element.classList.toggle(
      "compact",
      rows.every((row) => !row[3]),
    );
    panel.show(stored ? "as stored" : `as drawn for update ${count(draw?.update ?? 0)}`);
  });
}

/**
 * The parts of a drawn observation, each with only the newest frame of its stack.
 * @param {unknown} obs
 */
export function newest(obs) {
  const isStacked = (store.frame?.run.config.buffer.frame_stack ?? 1) > 1;
  const parts = Object.entries(partsOf(obs));
  return Object.fromEntries(
    parts.map(([key, part]) => [key, isStacked && Array.isArray(part) ? part.at(-1) : part]),
  );
}

/**
 * @param {string} key
 * @param {string[] | null} names
 * @param {unknown} before
 * @param {unknown} after
 */
function rowsFor(key, names, before, after) {
  const label = key || "obs";
  if (!names) return [[label, ...[before, after].map((link) => (link ? "image" : "not kept")), ""]];
  const isNamed = !names[0]?.startsWith(`${label}[`);
  const [from, to] = [before, after].map((part) => /** @type {number[]} */ ([part].flat(32)));
  const areBits = [...from, ...to].every((value) => value === 0 || value === 1);
  if (!isNamed && (areBits || names.length > MOST_LISTED_FEATURES)) {
    return [[label, ...observations([before, after]), ""]];
  }
  return names.map((name, index) => {
    const isKnown = from[index] !== null && to[index] !== null;
    const change = isKnown ? Number((to[index] - from[index]).toPrecision(5)) : null;
    const sign = change && change > 0 ? "+" : "";
    return [name, measured(from[index]), measured(to[index]), sign + measured(change)];
  });
}
