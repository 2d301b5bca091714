/** @import { Run, Schema } from "../types.js" */
import { ApiError, request } from "../api.js";
import { find, make } from "../dom.js";
import { go, linkTo } from "../navigation.js";
import { flatten, nest, SECTIONS } from "../settings.js";
import { update } from "../store.js";
import { Field } from "./field.js";

const FIRST_PRESET = "cartpole";
const PRIORITIZED = ["per", "her+per"];
const HINDSIGHT = ["her", "her+per"];
/** @type {Record<string, string[]>} the settings that only some buffer kinds use */
const USED_BY = {
  "buffer.alpha": PRIORITIZED,
  "buffer.beta": PRIORITIZED,
  "buffer.beta_final": PRIORITIZED,
  "buffer.priority_epsilon": PRIORITIZED,
  "buffer.normalize": PRIORITIZED,
  "buffer.replace": ["ring", "her"],
  "buffer.strategy": HINDSIGHT,
  "buffer.ratio": HINDSIGHT,
};

const dialog = find("#run-dialog", HTMLDialogElement);
const presetPicker = find("#preset", HTMLSelectElement);
/** @type {Map<string, Field>} */
const fields = new Map();

/** The form is built from the server's schema, so its help and limits are written only there. */
export function mountNewRun() {
  for (const selector of ["#new-run", "#welcome button"]) {
    find(selector, HTMLElement).addEventListener("click", () =>
      open().catch((error) => update({ notice: error.message })),
    );
  }
  find("#cancel", HTMLElement).addEventListener("click", () => dialog.close());
  find("form", HTMLFormElement, dialog).addEventListener("submit", (event) => {
    event.preventDefault();
    submit(event.submitter?.id === "submit-start");
  });
}

async function open() {
  if (!fields.size) {
    const answers = await Promise.all([request("GET", "ui/schema"), request("GET", "presets")]);
    if (!fields.size) build(...answers);
  }
  dialog.showModal();
}

/**
 * @param {Schema} schema
 * @param {Record<string, object>} presets
 */
function build(schema, presets) {
  const { preset: _, ...properties } = schema.properties ?? {};
  const ownSettings = Object.entries(properties).filter(([key]) => !SECTIONS.includes(key));
  addSection("Run", ownSettings);
  for (const section of SECTIONS) {
    const definition = schema.$defs?.[properties[section].$ref?.split("/").at(-1) ?? ""];
    addSection(
      section[0].toUpperCase() + section.slice(1).replace("_", " "),
      Object.entries(definition?.properties ?? {}).map(([key, each]) => [
        `${section}.${key}`,
        each,
      ]),
    );
  }

  const fillFromPreset = () => {
    for (const [key, value] of flatten(presets[presetPicker.value])) fields.get(key)?.write(value);
    hideUnused();
    showStatus("", false);
  };
  presetPicker.append(...Object.keys(presets).map((value) => make("option", { value }, value)));
  presetPicker.value = FIRST_PRESET;
  presetPicker.addEventListener("change", fillFromPreset);
  fields.get("buffer.kind")?.input.addEventListener("change", hideUnused);
  fields.get("env")?.input.addEventListener("change", () => {
    // The preset's arguments belong to the preset's environment.
    const [field, preset] = [fields.get("env_kwargs"), flatten(presets[presetPicker.value])];
    if (field?.input.value === JSON.stringify(preset.get("env_kwargs"))) field?.write({});
  });
  fillFromPreset();
}

/**
 * @param {string} title
 * @param {[string, Schema][]} settings
 */
function addSection(title, settings) {
  const section = make("fieldset", {}, make("legend", {}, title));
  for (const [key, schema] of settings) {
    const field = new Field(key, schema);
    fields.set(key, field);
    section.append(field.element);
  }
  find("#run-fields", HTMLElement).append(section);
}

function hideUnused() {
  const kind = String(fields.get("buffer.kind")?.read());
  for (const [key, field] of fields) field.element.hidden = USED_BY[key]?.includes(kind) === false;
}

/** @param {boolean} shouldStart */
async function submit(shouldStart) {
  const values = new Map([["preset", /** @type {unknown} */ (presetPicker.value)]]);
  for (const [key, field] of fields) {
    field.showError("");
    if (!field.element.hidden) values.set(key, field.read());
  }
  let isCancelled = false;
  const cancel = () => {
    isCancelled = true;
  };
  dialog.addEventListener("close", cancel, { once: true });
  setBusy(true);
  showStatus("Preparing the run…", false);
  try {
    /** @type {Run} */
    const run = await request("POST", "runs", nest(values));
    if (shouldStart && !isCancelled) await request("POST", `runs/${run.id}/start`);
    showStatus("", false);
    if (isCancelled) return await request("DELETE", `runs/${run.id}`);
    dialog.close();
    go(linkTo({ run: run.id, tab: "live" }));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    showProblems(error);
  } finally {
    setBusy(false);
  }
}

/** @param {ApiError} error */
function showProblems({ problems, message }) {
  for (const problem of problems) fields.get(problem.field)?.showError(problem.message);
  const arePlaced = problems.length > 0 && problems.every(({ field }) => fields.has(field));
  showStatus(arePlaced ? "The run was not created. See the marked settings." : message, true);
  fields.get(problems[0]?.field)?.input.focus();
}

/** @param {boolean} isBusy */
function setBusy(isBusy) {
  for (const button of dialog.querySelectorAll("button[type=submit]")) {
    button.toggleAttribute("disabled", isBusy);
  }
}

/**
 * @param {string} text
 * @param {boolean} hasFailed
 */
function showStatus(text, hasFailed) {
  const status = find("#form-status", HTMLElement);
  status.textContent = text;
  status.classList.toggle("failed", hasFailed);
}
