// The dialog in which a run is made, from a preset or as a fork.
/** @import { Run } from "../types.js" */
import { ApiError, request } from "../api.js";
import { find, setText, showStatus } from "../dom.js";
import { go, linkTo } from "../navigation.js";
import { markProblems } from "./fields.js";

/**
 * @typedef {object} Purpose
 * @property {string} title
 * @property {string} hint
 * @property {string} verb on the buttons
 * @property {boolean} hasPresets
 * @property {() => Promise<Run>} create from the fields as they stand
 */

const dialog = find("#run-dialog", HTMLDialogElement);
const status = find("#form-status", HTMLElement);
/** @type {Purpose | null} */
let purpose = null;

/** Whether the fields still hold what was last typed for a new run. */
export function wasLastForNewRun() {
  return purpose?.hasPresets === true;
}

/** @param {Purpose} wanted */
export function openDialog(wanted) {
  purpose = wanted;
  setText(find("#run-dialog-title", HTMLElement), wanted.title);
  setText(find("#run-dialog-hint", HTMLElement), wanted.hint);
  setText(find("#submit-start", HTMLElement), `${wanted.verb} and start`);
  setText(find("#submit-only", HTMLElement), wanted.verb);
  find("#preset-choice", HTMLElement).hidden = !wanted.hasPresets;
  find("#cancel", HTMLElement).onclick = () => dialog.close();
  find("form", HTMLFormElement, dialog).onsubmit = (event) => {
    event.preventDefault();
    submit(wanted, event.submitter?.id === "submit-start");
  };
  clearStatus();
  dialog.showModal();
}

export function clearStatus() {
  showStatus(status, "");
}

/**
 * @param {Purpose} purpose
 * @param {boolean} shouldStart
 */
async function submit({ create }, shouldStart) {
  let isCancelled = false;
  const cancel = () => {
    isCancelled = true;
  };
  dialog.addEventListener("close", cancel, { once: true });
  markProblems([]);
  setBusy(true);
  showStatus(status, "Preparing the run…");
  try {
    const run = await create();
    if (shouldStart && !isCancelled) await request("POST", `runs/${run.id}/start`);
    clearStatus();
    if (isCancelled) return await request("DELETE", `runs/${run.id}`);
    dialog.close();
    go(linkTo({ run: run.id, tab: "live" }));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const marked = "The run was not created. See the marked settings.";
    showStatus(status, markProblems(error.problems) ? marked : error.message, true);
  } finally {
    setBusy(false);
  }
}

/** @param {boolean} isBusy */
function setBusy(isBusy) {
  for (const button of dialog.querySelectorAll("button[type=submit]")) {
    button.toggleAttribute("disabled", isBusy);
  }
}
