/** @import { Run } from "../types.js" */
import { request } from "../api.js";
import { find, fitChildren, make, setText } from "../dom.js";
import { count, number, percent } from "../format.js";
import { leaveRun, linkTo, refreshRuns } from "../navigation.js";
import { keepDrawn } from "../scheduler.js";
import { flatten } from "../settings.js";
import { store, update } from "../store.js";

/** @type {[label: string, className: string, show: (run: Run) => string][]} */
const COLUMNS = [
  ["Id", "text", (run) => run.id],
  ["State", "text", (run) => run.state],
  ["Environment", "text", (run) => run.config.env],
  ["Buffer", "text", (run) => run.config.buffer.kind],
  ["Capacity", "", (run) => count(run.config.buffer.capacity)],
  ["Seed", "", (run) => String(run.config.seed)],
  ["Step", "", (run) => `${count(run.step)} of ${count(run.config.total_steps)}`],
  ["Greedy return", "", (run) => number(run.eval_return)],
  ["Success", "", (run) => percent(run.success_rate)],
];

export function mountRuns() {
  const view = find("#runs", HTMLElement);
  const headings = [["Name", "text"], ...COLUMNS, ["Remove", ""]].map(([label, className]) =>
    make("th", { scope: "col", className }, label),
  );
  find("thead", HTMLElement, view).append(make("tr", {}, ...headings));
  keepDrawn(view, ["runs", "runId"], () => {
    showRuns(find("tbody", HTMLTableSectionElement, view), store.runs ?? []);
    showSettings(store.runs?.find((run) => run.id === store.runId));
  });
}

/**
 * @param {HTMLTableSectionElement} body
 * @param {Run[]} runs
 */
function showRuns(body, runs) {
  fitChildren(body, runs.length, () =>
    make(
      "tr",
      {},
      make("td", { className: "text" }, make("a")),
      ...COLUMNS.map(([, className]) => make("td", { className })),
      make("td", {}, make("button", { type: "button" }, "Delete")),
    ),
  );
  for (const [index, run] of runs.entries()) {
    const line = body.rows[index];
    line.ariaCurrent = String(run.id === store.runId);
    const link = find("a", HTMLAnchorElement, line);
    link.href = linkTo({ run: run.id, tab: "live" });
    setText(link, run.name);
    for (const [place, [, , show]] of COLUMNS.entries()) setText(line.cells[place + 1], show(run));
    find("button", HTMLButtonElement, line).onclick = () => remove(run);
  }
}

/** @param {Run} run */
async function remove(run) {
  if (!confirm(`Delete “${run.name}” and its saved weights?`)) return;
  try {
    await request("DELETE", `runs/${run.id}`);
    if (run.id === store.runId) leaveRun();
  } catch (error) {
    update({ notice: /** @type {Error} */ (error).message });
  }
  await refreshRuns();
}

/** @param {Run | undefined} run */
function showSettings(run) {
  setText(find("#settings-title", HTMLElement), run ? `Settings of ${run.name}` : "Settings");
  const list = find("#settings", HTMLElement);
  const settings = [...flatten(run?.config ?? {})];
  fitChildren(list, settings.length, () => make("div", {}, make("dt"), make("dd")));
  for (const [index, [key, value]] of settings.entries()) {
    setText(list.children[index].children[0], key);
    setText(list.children[index].children[1], JSON.stringify(value));
  }
}
