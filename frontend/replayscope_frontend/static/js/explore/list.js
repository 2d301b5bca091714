/** @import { Column } from "../parts/table.js" */
/** @import { Action, Maybe } from "../types.js" */

import { find, make, setText } from "../dom.js";
import { count, counted, measured, number } from "../format.js";
import { Lookup, whyWaiting } from "../lookup.js";
import {
  actionName,
  actionTitle,
  areErrorsRecomputed,
  endingOf,
  lacksPriorities,
  lacksReplays,
  priorityName,
} from "../names.js";
import { button, labelled, setOptions } from "../parts/choices.js";
import { Panel } from "../parts/panel.js";
import { TransitionTable } from "../parts/table.js";
import { store, watch } from "../store.js";

const PAGE_ROWS = 50;
const MOST_SKIPPED = 10_000;
const HELP = `The stored steps themselves, from the whole buffer. Click Reward, Priority, Replays or Age
to order by it, and again to reverse. The filters combine. Rewards are the stored ones, before any
summing or relabelling. Click a row to inspect it.`;

/**
 * @typedef {object} Listed
 * @property {number} id
 * @property {number} slot
 * @property {unknown} obs
 * @property {number} episode
 * @property {number} index
 * @property {Action} action
 * @property {Maybe} reward
 * @property {boolean} terminated
 * @property {boolean} truncated
 * @property {Maybe} priority
 * @property {number} replays
 * @property {number} age
 */

/** @type {Column<Listed>[]} */
const COLUMNS = [
  { key: "slot", label: "Slot", show: (row) => count(row.slot) },
  { key: "episode", label: "Episode", show: (row) => count(row.episode) },
  { key: "index", label: "Its step", show: (row) => count(row.index) },
  { key: "obs", label: "Observation", isText: true },
  { key: "action", label: "Action", show: (row) => actionName(row.action) },
  { key: "ending", label: "Ending", show: (row) => endingOf(row) },
  { key: "reward", label: "Reward", show: (row) => measured(row.reward), isSortable: true },
  { key: "priority", label: "Priority", show: (row) => number(row.priority, 4), isSortable: true },
  { key: "replays", label: "Replays", show: (row) => count(row.replays), isSortable: true },
  { key: "age", label: "Age", show: (row) => count(row.age), isSortable: true },
];

/** @param {Element} parent */
export function mountList(parent) {
  const table = new TransitionTable("Stored steps", COLUMNS);
  table.sortBy({ key: "priority", isDescending: true });
  const panel = new Panel(parent, { id: "list", title: "Stored steps", help: HELP }, table.element);
  let offset = 0;
  /** @param {number} wanted */
  const turnTo = (wanted) => {
    offset = Math.max(wanted, 0);
    list.refresh();
  };
  const filters = mountFilters(() => turnTo(0));
  const back = button("‹", () => turnTo(offset - PAGE_ROWS), { ariaLabel: "Previous page" });
  const on = button("›", () => turnTo(offset + PAGE_ROWS), { ariaLabel: "Next page" });
  const pager = make("span", { className: "pager" }, back, on);
  panel.body.before(make("div", { className: "toolbar" }, ...filters.elements, pager));
  table.onSort = () => turnTo(0);

  /** @type {Lookup<{ rows: Listed[], matches: number, size: number }>} */
  const list = new Lookup(panel.element, "list", () => ({
    order: table.order?.key ?? null,
    descending: table.order?.isDescending ?? null,
    offset,
    limit: PAGE_ROWS,
    ...filters.read(),
  }));
  const draw = () => {
    const { rows = [], matches = 0, size = 0 } = list.value ?? {};
    back.disabled = offset === 0;
    on.disabled = offset + PAGE_ROWS >= Math.min(matches, MOST_SKIPPED);
    table.fill(rows, (row) => ({ transition: row.id }), store.frame?.run.state !== "running");
    table.element.classList.toggle("is-recomputed", areErrorsRecomputed());
    table.leaveOut([
      ...(lacksPriorities() ? ["priority"] : []),
      ...(lacksReplays() ? ["replays"] : []),
    ]);
    if (rows.length) filters.nameAction(actionTitle(rows[0].action));
    const heading = table.element.querySelector("th.priority button");
    if (heading) setText(heading, priorityName() === "priority" ? "Priority" : priorityName());
    if (!list.value) return panel.cover(list.reason || whyWaiting("Waiting for the run"));
    if (!rows.length) return panel.cover("No stored step passes these filters.");
    const among =
      matches < size ? `${count(matches)} that pass, among ${count(size)}` : counted(size, "step");
    panel.show(`${count(offset + 1)} to ${count(offset + rows.length)} of ${among}`);
  };
  list.onAnswer.push(() => table.isAimedAt || draw());
  watch(["names"], draw);
  watch(["runId"], () => turnTo(0));
}

/** @param {() => void} onchange */
function mountFilters(onchange) {
  const [action, ending] = [make("select", { onchange }), make("select", { onchange })];
  const [least, most] = [0, 1].map(() => make("input", { type: "number", step: "any", onchange }));
  const episode = make("input", { type: "number", min: "0", max: "1e12", onchange });
  const unnamed = make("input", { type: "number", min: "-1e12", max: "1e12", onchange });
  const [byName, byNumber] = [labelled("Action", action), labelled("Action", unnamed)];
  most.ariaLabel = "Reward up to";
  setOptions(ending, [
    ["", "any"],
    ["terminated", "terminated"],
    ["truncated", "truncated"],
    ["none", "none"],
  ]);
  const inputs = { ending, least_reward: least, most_reward: most, episode };
  watch(["names"], () => {
    const { actions = [], first_action = 0 } = store.names ?? {};
    setOptions(action, [["", "any"]]);
    action.append(...actions.map((name, index) => new Option(name, String(first_action + index))));
    for (const input of [action, unnamed, ...Object.values(inputs)]) input.value = "";
    byName.hidden = store.names !== null && !actions.length;
    byNumber.hidden = !byName.hidden;
  });
  /** @param {HTMLInputElement | HTMLSelectElement} input */
  const given = (input) => {
    if (!input.value || !input.validity.valid) return null;
    return input instanceof HTMLInputElement ? input.valueAsNumber : input.value;
  };
  return {
    elements: [
      byName,
      byNumber,
      labelled("Ending", ending),
      labelled("Reward from", least),
      labelled("to", most),
      labelled("Episode", episode),
    ],
    read: () => ({
      action: given(action) ?? given(unnamed),
      ...Object.fromEntries(Object.entries(inputs).map(([key, each]) => [key, given(each)])),
    }),
    /** @param {string} title */
    nameAction(title) {
      setText(find("label", HTMLElement, byNumber), title[0].toUpperCase() + title.slice(1));
    },
  };
}
