/** @import { ListedRun } from "../types.js" */
import { request } from "../api.js";
import { find, setText, showStatus } from "../dom.js";
import { bytes, counted } from "../format.js";
import { leaveRun, refreshRuns } from "../navigation.js";
import { hasEnded, isGuest } from "../run-state.js";
import { store, update } from "../store.js";

const FIRST = {
  trainer: "The run is stopped first.",
  remote: "The run is stopped first.",
  attached: "Its program is detached first, and goes on training.",
  file: "The file is closed first.",
};

const dialog = find("#delete-dialog", HTMLDialogElement);
const status = find("[role=status]", HTMLElement, dialog);
const [keepButton, deleteButton] = dialog.querySelectorAll("button");

/** @param {ListedRun} run */
export function askToDelete(run) {
  setText(find("h2", HTMLElement, dialog), `Delete “${run.name}”?`);
  setText(find("#what-goes", HTMLElement), whatGoes(run));
  showStatus(status, "");
  deleteButton.onclick = () => remove(run);
  dialog.showModal();
}

/** @param {ListedRun} run */
function whatGoes(run) {
  const hasForks = store.runs?.some((other) => other.forked_from?.id === run.id);
  const saved = isGuest(run)
    ? "and the findings"
    : "the weights, and the checkpoints with their buffers";
  return [
    !hasEnded(run) && FIRST[run.source],
    `This removes the folder ${run.id}, ${bytes(run.disk_bytes)} in all: the history of`,
    `${counted(run.step, "step")}, ${saved}.`,
    "It cannot be undone.",
    run.source === "file" && "The file itself stays.",
    hasForks && "Its forks stay.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {ListedRun} run */
async function remove(run) {
  showStatus(status, "Deleting…");
  keepButton.disabled = deleteButton.disabled = true;
  try {
    await request("DELETE", `runs/${run.id}`);
    if (run.id === store.runId) leaveRun();
    dialog.close();
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    if (dialog.open) showStatus(status, message, true);
    else update({ notice: message });
  }
  keepButton.disabled = deleteButton.disabled = false;
  await refreshRuns();
}
