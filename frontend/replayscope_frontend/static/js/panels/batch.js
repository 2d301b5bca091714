/** @import { Batch, Maybe, Row } from "../types.js" */
import { find, fitChildren, make, setText } from "../dom.js";
import { count, counted, number, observations } from "../format.js";
import { keepDrawn } from "../scheduler.js";
import { shownBatch, store, update, watch } from "../store.js";
import { whyNoUpdates } from "./chart.js";

const REDRAW_MS = 300;
const MOST_ROWS = 512;

/** @param {Maybe} value */
const measured = (value) => (value === null ? "not finite" : number(value, 4));

/** @type {{ key: keyof Row, label: string, show: (row: Row, obs: string) => string, isText?: boolean }[]} */
const COLUMNS = [
  { key: "slot", label: "Slot", show: (row) => count(row.slot) },
  { key: "obs", label: "Observation", show: (_, obs) => obs, isText: true },
  { key: "action", label: "Action", show: (row) => number(row.action) },
  { key: "reward", label: "Reward", show: (row) => measured(row.reward) },
  {
    key: "discount",
    label: "Discount",
    show: (row) => (row.terminated ? "0 (end)" : number(row.discount)),
  },
  { key: "q", label: "Q", show: (row) => measured(row.q) },
  { key: "target", label: "Target", show: (row) => measured(row.target) },
  { key: "td_error", label: "TD error", show: (row) => measured(row.td_error) },
  { key: "probability", label: "Probability", show: (row) => number(row.probability) },
  { key: "weight", label: "Weight", show: (row) => number(row.weight) },
  { key: "age", label: "Age", show: (row) => count(row.age) },
  { key: "relabelled", label: "Relabelled", show: (row) => (row.relabelled ? "yes" : "no") },
];

/** @param {(typeof COLUMNS)[number]} column */
const classOf = ({ key, isText }) => (isText ? `${key} text` : key);

export function mountBatch() {
  const panel = find("#batch", HTMLElement);
  const body = find("tbody", HTMLTableSectionElement, panel);
  /** @type {{ key: keyof Row, sign: number } | null} null keeps the order of the draw */
  let order = null;
  /** @type {Batch | null} */
  let onScreen = null;

  const draw = () => {
    onScreen = shownBatch();
    const waiting = store.frame ? whyNoUpdates(store.frame) : "Waiting for the run";
    setText(find(".placeholder", HTMLElement, panel), onScreen ? "" : waiting);
    setText(find(".aside", HTMLElement, panel), onScreen ? caption(onScreen) : "");
    const rows = [...(onScreen?.rows ?? [])];
    if (order) {
      const { key, sign } = order;
      rows.sort((a, b) => sign * compare(a[key], b[key]));
    }
    fillTable(body, rows.slice(0, MOST_ROWS));
  };
  keepDrawn(panel, ["frame"], draw, REDRAW_MS);

  const headings = COLUMNS.map((column) => {
    const onclick = () => {
      const sign = order?.key === column.key ? -order.sign : -1;
      order = { key: column.key, sign };
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      draw();
    };
    const button = make("button", { type: "button", onclick }, column.label);
    const heading = make("th", { scope: "col", className: classOf(column) }, button);
    return heading;
  });
  find("thead", HTMLElement, panel).append(make("tr", {}, ...headings));

  const hold = find("#hold", HTMLButtonElement);
  hold.addEventListener("click", () => {
    update({ heldBatch: store.heldBatch ? null : (onScreen ?? shownBatch()) });
    draw();
  });
  watch(["frame", "heldBatch"], () => {
    hold.disabled = !shownBatch();
    hold.ariaPressed = String(store.heldBatch !== null);
  });

  body.addEventListener("pointerover", ({ target }) => {
    const slot = target instanceof Element && target.closest("tr")?.dataset.slot;
    update({ pointedSlot: slot ? Number(slot) : null });
  });
  body.addEventListener("pointerleave", () => update({ pointedSlot: null }));
}

/** @param {Batch} batch */
function caption(batch) {
  const { step, loss, rows } = batch;
  const relabelled = rows.filter((row) => row.relabelled).length;
  const nStep = store.frame?.run.config.buffer.n_step ?? 1;
  return [
    `update ${count(batch.update)} at step ${count(step)}`,
    `loss ${measured(loss)}`,
    `${rows.length > MOST_ROWS ? `first ${MOST_ROWS} of ` : ""}${counted(rows.length, "row")}`,
    relabelled && `${count(relabelled)} relabelled`,
    nStep > 1 && `rewards summed over up to ${nStep} steps`,
    store.heldBatch && "held, so its slots may since have been overwritten",
  ]
    .filter(Boolean)
    .join(" · ");
}

/**
 * @param {HTMLTableSectionElement} body
 * @param {Row[]} rows
 */
function fillTable(body, rows) {
  fitChildren(body, rows.length, () =>
    make("tr", {}, ...COLUMNS.map((column) => make("td", { className: classOf(column) }))),
  );
  const seen = observations(rows.map((row) => row.obs));
  const largestError = Math.max(...rows.map((row) => Math.abs(row.td_error ?? 0))) || 1;
  for (const [index, row] of rows.entries()) {
    const line = body.rows[index];
    line.dataset.slot = String(row.slot);
    line.classList.toggle("is-relabelled", row.relabelled);
    for (const [place, { key, show }] of COLUMNS.entries()) {
      const [cell, text] = [line.cells[place], show(row, seen[index])];
      setText(cell, text);
      if (key === "obs") cell.title = text;
      if (key === "td_error") {
        cell.style.setProperty("--share", `${(100 * Math.abs(row.td_error ?? 0)) / largestError}%`);
      }
    }
  }
}

/**
 * Observations compare value by value. A number that was not finite is the largest.
 * @param {unknown} a
 * @param {unknown} b
 * @returns {number}
 */
function compare(a, b) {
  if (a && b && typeof a === "object" && typeof b === "object") {
    const others = Object.values(b);
    return Object.values(a).reduce((result, each, i) => result || compare(each, others[i]), 0);
  }
  return Number(a ?? Number.POSITIVE_INFINITY) - Number(b ?? Number.POSITIVE_INFINITY) || 0;
}
