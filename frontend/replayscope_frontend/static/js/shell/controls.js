/** @import { Run } from "../types.js" */
import { request } from "../api.js";
import { find, fitChildren, make, setText } from "../dom.js";
import { number } from "../format.js";
import { go, linkTo } from "../navigation.js";
import { store, update, watch } from "../store.js";

// Steps a second. The last, 0, is no limit.
const SPEEDS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 0];
const ALIVE = ["created", "running", "paused"];
const ENABLED_IN = { start: ["created", "paused"], pause: ["running"], step: ALIVE, stop: ALIVE };

/** @param {string} action */
const button = (action) => find(`#${action}`, HTMLButtonElement);

/** @param {Run | undefined} run */
export function isAlive(run) {
  return run !== undefined && ALIVE.includes(run.state);
}

/** The top bar's run picker, state, buttons and speed. */
export function mountControls() {
  for (const action of Object.keys(ENABLED_IN)) {
    button(action).addEventListener("click", () => {
      if (action === "stop" && !confirm("Stop this run? It cannot be started again.")) return;
      control("POST", `/${action}`);
    });
  }
  watch(["frame", "isStreamLost"], showState);
  mountPicker();
  mountSpeed();
}

/**
 * @param {"POST" | "PATCH"} method
 * @param {string} path
 * @param {object} [body]
 */
function control(method, path, body) {
  update({ notice: "" });
  return request(method, `runs/${store.runId}${path}`, body).catch((error) =>
    update({ notice: error.message }),
  );
}

function showState() {
  const state = store.isStreamLost ? "offline" : store.frame?.run.state;
  const label = find("#state", HTMLElement);
  setText(label, state ?? "");
  if (state) label.dataset.state = state;
  else delete label.dataset.state;

  const focused = document.activeElement;
  for (const [action, states] of Object.entries(ENABLED_IN)) {
    button(action).disabled = !state || !states.includes(state);
  }
  // A disabled button drops the keyboard's focus, so Start and Pause hand it to each other.
  const pair = [button("start"), button("pause")];
  if (pair.some((each) => each === focused && each.disabled)) {
    pair.find((each) => !each.disabled)?.focus();
  }
}

function mountPicker() {
  const picker = find("#run-picker", HTMLSelectElement);
  picker.addEventListener("change", () => {
    go(linkTo({ run: picker.value }));
  });
  watch(["runs", "runId"], () => {
    const runs = store.runs ?? [];
    picker.disabled = !runs.length;
    fitChildren(picker, runs.length, () => make("option"));
    for (const [index, run] of runs.entries()) {
      const option = picker.options[index];
      const isAmbiguous = runs.some((other) => other !== run && other.name === run.name);
      if (option.value !== run.id) option.value = run.id;
      setText(option, isAmbiguous ? `${run.name} (${run.id.slice(0, 4)})` : run.name);
    }
    if (picker.value !== store.runId) picker.value = store.runId ?? "";
  });
}

function mountSpeed() {
  const slider = find("#speed", HTMLInputElement);
  slider.max = String(SPEEDS.length - 1);
  let isChoosing = false;

  /** @param {number} speed */
  const label = (speed) => {
    setText(find("#speed-text", HTMLElement), speed ? `${number(speed)}/s` : "full");
    slider.ariaValueText = speed ? `${speed} steps a second` : "as fast as it goes";
  };
  slider.addEventListener("input", () => {
    isChoosing = true;
    label(SPEEDS[slider.valueAsNumber]);
  });
  slider.addEventListener("change", async () => {
    const chosen = slider.valueAsNumber;
    await control("PATCH", "", { max_steps_per_second: SPEEDS[chosen] });
    if (slider.valueAsNumber === chosen) isChoosing = false;
  });
  watch(["frame"], () => {
    const run = store.frame?.run;
    slider.disabled = !isAlive(run);
    if (!run) isChoosing = false;
    if (isChoosing) return;
    const speed = run?.config.max_steps_per_second ?? 0;
    const stop = speed ? SPEEDS.findIndex((each) => each >= speed) : -1;
    slider.valueAsNumber = stop < 0 ? SPEEDS.length - 1 : stop;
    label(speed);
  });
}
