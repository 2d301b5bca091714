import { request } from "../api.js";
import { find, make } from "../dom.js";
import { flatten, nest } from "../settings.js";
import { update } from "../store.js";
import { clearStatus, openDialog, wasLastForNewRun } from "./dialog.js";
import { fields, fillFields, loadFields, readFields } from "./fields.js";

const FIRST_PRESET = "cartpole";

const picker = find("#preset", HTMLSelectElement);
/** @type {Record<string, object>} */
let presets = {};

export function mountNewRun() {
  for (const selector of ["#new-run", "#welcome button"]) {
    find(selector, HTMLElement).addEventListener("click", () =>
      open().catch((error) => update({ notice: error.message })),
    );
  }
}

async function open() {
  if (!picker.length) {
    [presets] = await Promise.all([request("GET", "presets"), loadFields()]);
    if (!picker.length) offerPresets();
  }
  if (!wasLastForNewRun()) fillFields(presets[picker.value]);
  openDialog({
    title: "New run",
    hint: "A preset fills in every field. Change any of them.",
    verb: "Create",
    hasPresets: true,
    create: () => request("POST", "runs", { preset: picker.value, ...nest(readFields()) }),
  });
}

function offerPresets() {
  picker.append(...Object.keys(presets).map((value) => make("option", { value }, value)));
  picker.value = FIRST_PRESET;
  picker.addEventListener("change", () => {
    fillFields(presets[picker.value]);
    clearStatus();
  });
  fields.get("env")?.input.addEventListener("change", () => {
    // The preset's arguments belong to the preset's environment.
    const [field, preset] = [fields.get("env_kwargs"), flatten(presets[picker.value])];
    if (field?.input.value === JSON.stringify(preset.get("env_kwargs"))) field?.write({});
  });
}
