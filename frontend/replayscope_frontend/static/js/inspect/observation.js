/** @import { Lookup } from "../lookup.js" */
/** @import { Inspection, Neighbours } from "./answers.js" */
import { make, setText, textTable } from "../dom.js";
import { count, MISSING, measured, observations, partsOf } from "../format.js";
import { Panel } from "../parts/panel.js";
import { store } from "../store.js";
import { follow, NOT_KEPT } from "./inspected.js";
import { describeSeams, isOdd } from "./seams.js";

const MOST_LISTED_FEATURES = 12;
const CHAINED = ["Feature", "Previous next_obs", "obs", "next_obs", "Following obs", "Change"];
const HELP = `What the agent saw before and after the action, feature by feature. With a frame stack,
these are the newest frames. Once a slot is overwritten, the values come from the kept batch: there
the next observation is the one at the end of the n-step window, and a relabelled row has its new
goal. An attached buffer or a file also shows the same environment’s previous and following steps.
A pair is shaded if it differs inside an episode, or is equal across an ending. That can be harmless:
a time limit may not be recorded, and an episode may end where the next one starts.`;

/**
 * @param {Element} parent
 * @param {Lookup<Inspection>} inspection
 */
export function mountObservation(parent, inspection) {
  const alone = textTable("Observation", ["Feature", "Before", "After", "Change"]);
  const chained = textTable("Observation", CHAINED);
  const scroller = make("div", { className: "scroller", tabIndex: 0 }, alone.element);
  const panel = new Panel(
    parent,
    { id: "observation", title: "Observation", help: HELP },
    scroller,
  );
  const seams = make("p", { className: "note seams" });
  panel.body.before(seams);
  inspection.onAnswer.push(() => showSeams(seams, inspection.value?.neighbours ?? null));

  follow(inspection, panel, ({ stored, draw, neighbours }) => {
    const step = stored ?? draw;
    if (!step || !store.names) return panel.cover(NOT_KEPT);
    const own = [step.obs, step.next_obs].map((obs) => (stored ? partsOf(obs) : newest(obs)));
    const { previous = null, following = null } = neighbours ?? {};
    const sides = neighbours ? [partsOf(previous?.obs), ...own, partsOf(following?.obs)] : own;
    const rows = Object.entries(store.names.features).flatMap(([key, names]) => {
      const parts = sides.map((side) => side[key]);
      return rowsFor(key, names, parts);
    });
    const { element, fill } = neighbours ? chained : alone;
    if (!element.isConnected) scroller.replaceChildren(element);
    fill(rows);
    const nStep = store.frame?.run.config.buffer.n_step ?? 1;
    setText(alone.element.rows[0].cells[2], stored || nStep === 1 ? "After" : `≤${nStep} steps on`);
    element.classList.toggle("compact", !rows.some((row) => row.at(-1)));
    element.classList.toggle("odd-start", isOdd(previous));
    element.classList.toggle("odd-end", isOdd(following));
    panel.show(stored ? "as stored" : `as drawn for update ${count(draw?.update ?? 0)}`);
  });
}

/**
 * Only news is drawn, so that the focus stays on a link.
 * @param {HTMLElement} line
 * @param {Neighbours | null} neighbours
 */
function showSeams(line, neighbours) {
  const written = make("p", {}, ...(neighbours ? describeSeams(neighbours) : []));
  if (written.innerHTML !== line.innerHTML) line.replaceChildren(...written.childNodes);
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
 * @param {unknown[]} sides with the step's own two in the middle, and undefined for no neighbour
 */
function rowsFor(key, names, sides) {
  const label = key || "obs";
  /** @type {(write: (side: number) => string) => string[]} */
  const cells = (write) => sides.map((part, side) => (part === undefined ? MISSING : write(side)));
  if (!names) return [[label, ...cells((side) => (sides[side] ? "image" : "not kept")), ""]];
  const isNamed = !names[0]?.startsWith(`${label}[`);
  const columns = sides.map((part) => /** @type {number[]} */ ([part].flat(32)));
  const [from, to] = columns.slice(sides.length / 2 - 1);
  const areBits = [...from, ...to].every((value) => value === 0 || value === 1);
  if (!isNamed && (areBits || names.length > MOST_LISTED_FEATURES)) {
    const lines = observations(sides.map((part) => part ?? sides[1]));
    return [[label, ...cells((side) => lines[side]), ""]];
  }
  return names.map((name, index) => {
    const isKnown = from[index] !== null && to[index] !== null;
    const change = isKnown ? Number((to[index] - from[index]).toPrecision(5)) : null;
    const sign = change && change > 0 ? "+" : "";
    return [name, ...cells((side) => measured(columns[side][index])), sign + measured(change)];
  });
}
