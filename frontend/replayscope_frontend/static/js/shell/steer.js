/** @import { Run } from "../types.js" */
import { request } from "../api.js";
import { find, fitChildren, make, setText } from "../dom.js";
import { asNumber } from "../form/field.js";
import { count } from "../format.js";
import { describeChange } from "../parts/time-chart.js";
import { canTrain, isGuest } from "../run-state.js";
import { keepDrawn } from "../scheduler.js";
import { nest } from "../settings.js";
import { store, watch } from "../store.js";

const LISTED_CHANGES = 5;

/**
 * @typedef {object} Knob
 * @property {string} label
 * @property {string} hint
 * @property {string[]} keys the settings that take its value
 * @property {(run: Run) => number | null} read null if the run has no use for it
 * @property {[min: number, max: number]} [range] of its slider
 * @property {boolean} [isLogarithmic]
 */

/** @type {Knob[]} */
const KNOBS = [
  {
    label: "Prioritization α",
    hint: "0 draws uniformly.",
    keys: ["buffer.alpha"],
    read: (run) => run.alpha,
    range: [0, 1],
  },
  {
    label: "Correction β",
    hint: "Moves on from here to its final value.",
    keys: ["buffer.beta"],
    read: (run) => run.beta,
    range: [0, 1],
  },
  {
    label: "Exploration ε",
    hint: "Stays here for the rest of the run.",
    keys: ["agent.exploration_start", "agent.exploration_final"],
    read: (run) => run.epsilon,
    range: [0, 1],
  },
  {
    label: "Learning rate",
    hint: "Any decay goes on from here.",
    keys: ["agent.learning_rate"],
    read: (run) => run.learning_rate,
    range: [-6, 0],
    isLogarithmic: true,
  },
];
/** @type {Knob} */
const LOSS_LIMIT = {
  label: "The loss is above",
  hint: "0 is never.",
  keys: ["pause_when.loss_above"],
  read: (run) => run.config.pause_when.loss_above,
};

const error = make("p", { className: "error", role: "status" });

/** The popover that changes settings and sets conditions while the run goes on. */
export function mountSteer() {
  const popover = find("#steering", HTMLElement);
  const knobs = KNOBS.map(knobFor);
  const conditions = [
    knobFor(LOSS_LIMIT),
    switchFor("non_finite", "A reward or the loss is not finite"),
    switchFor("positive_reward", "The first positive reward comes"),
  ];
  const changes = make("ul");
  const learning = make(
    "div",
    {},
    make("h2", {}, "Change from this step on"),
    ...knobs.map(({ element }) => element),
  );
  popover.append(
    learning,
    make("h2", {}, "Pause when"),
    ...conditions.map(({ element }) => element),
    error,
    changes,
  );
  popover.addEventListener("toggle", () => setText(error, ""));
  watch(["frame"], () => {
    const canSteer = canTrain(store.frame?.run);
    find("#steer", HTMLButtonElement).disabled = !canSteer;
    learning.hidden = isGuest(store.frame?.run);
    if (!canSteer) popover.togglePopover(false);
  });
  keepDrawn(popover, ["frame"], () => {
    const run = store.frame?.run;
    if (!run) return;
    for (const { show } of [...knobs, ...conditions]) show(run);
    const latest = run.changes.slice(-LISTED_CHANGES).reverse();
    fitChildren(changes, latest.length, () => make("li"));
    for (const [index, change] of latest.entries()) {
      setText(changes.children[index], `step ${count(change.step)}: ${describeChange(change)}`);
    }
  });
}

/**
 * @param {string[]} keys
 * @param {unknown} value
 */
async function steer(keys, value) {
  try {
    await request("PATCH", `runs/${store.runId}`, nest(new Map(keys.map((key) => [key, value]))));
    setText(error, "");
  } catch (failure) {
    setText(error, /** @type {Error} */ (failure).message);
  }
}

/** @param {Knob} knob */
function knobFor({ label, hint, keys, read, range, isLogarithmic }) {
  const id = `steer-${keys[0].split(".")[1]}`;
  const field = make("input", { id, type: "text", inputMode: "decimal", spellcheck: false });
  field.setAttribute("aria-describedby", `${id}-hint`);
  field.onchange = () => steer(keys, asNumber(field.value));
  let current = "";
  field.onkeydown = ({ key }) => {
    if (key === "Escape") field.value = current;
  };
  const [min, max] = (range ?? []).map(String);
  const slider = make("input", { type: "range", min, max, step: "0.01" });
  slider.ariaLabel = `${label}, by slider`;
  slider.oninput = () => {
    const value = isLogarithmic ? 10 ** slider.valueAsNumber : slider.valueAsNumber;
    field.value = String(Number(value.toPrecision(2)));
  };
  slider.onchange = field.onchange;
  const element = make(
    "div",
    { className: "knob" },
    make("label", { htmlFor: id }, label),
    ...(range ? [slider] : []),
    field,
    make("p", { id: `${id}-hint` }, hint),
  );
  /** @param {Run} run */
  const show = (run) => {
    const value = read(run);
    element.hidden = value === null;
    if (value === null || slider === document.activeElement) return;
    current = String(range ? Number(value.toPrecision(3)) : value);
    if (field !== document.activeElement) field.value = current;
    slider.valueAsNumber = isLogarithmic ? Math.log10(value || 1e-9) : value;
  };
  return { element, show };
}

/**
 * @param {"non_finite" | "positive_reward"} key
 * @param {string} label
 */
function switchFor(key, label) {
  const box = make("input", { type: "checkbox" });
  let shown = "";
  box.onchange = () => steer([`pause_when.${key}`], box.checked);
  /** @param {Run} run */
  const show = (run) => {
    // Only news is shown, or an older frame would undo a click.
    const isOn = run.config.pause_when[key];
    if (shown !== `${run.id} ${isOn}`) box.checked = isOn;
    shown = `${run.id} ${isOn}`;
  };
  return { element: make("label", { className: "switch" }, box, label), show };
}
