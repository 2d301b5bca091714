/** @import { BufferSummary, Colouring } from "../types.js" */
import { find, fitChildren, make, setText } from "../dom.js";
import { count, counted, number, percent } from "../format.js";
import { COLOURINGS } from "../navigation.js";
import { keepDrawn } from "../scheduler.js";
import { shownBatch, store, update, watch } from "../store.js";
import { SCALE_GRADIENT, scaleColour, token } from "../theme.js";
import { Dial, drawRing } from "./ring-drawing.js";

/** @type {Record<string, number>} */
const KEY_MOVES = { ArrowRight: 1, ArrowLeft: -1, ArrowUp: 1, ArrowDown: -1 };
const LABELS = { priority: "Priority", age: "Age", reward: "Reward", replays: "Replays" };

export function mountRing() {
  const canvas = find("#ring canvas", HTMLCanvasElement);
  /** @type {number | null} */
  let inspected = null;
  const redraw = keepDrawn(
    canvas,
    ["frame", "colouring", "heldBatch", "pointedSlot", "theme"],
    () => draw(canvas, inspected),
  );
  /** @param {(dial: Dial) => number | null} choose */
  const inspect = (choose) => {
    inspected = store.frame && choose(new Dial(canvas, store.frame.buffer));
    redraw();
  };
  const leave = () => inspect(() => null);
  canvas.addEventListener("pointermove", (at) => inspect((d) => d.binAt(at.offsetX, at.offsetY)));
  canvas.addEventListener("pointerleave", leave);
  canvas.addEventListener("blur", leave);
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") leave();
    if (!(event.key in KEY_MOVES)) return;
    event.preventDefault();
    inspect(({ buffer }) => {
      const bins = buffer.bins.filled.length;
      return inspected === null ? 0 : (inspected + KEY_MOVES[event.key] + bins) % bins;
    });
  });
  watch(["runId"], leave);
  find("#scale-bar", HTMLElement).style.background = SCALE_GRADIENT;
  mountColourChoice();
}

function mountColourChoice() {
  for (const colouring of COLOURINGS) {
    const onchange = () => update({ colouring });
    const input = make("input", { type: "radio", name: "colouring", onchange });
    find("#ring-colour", HTMLElement).append(make("label", {}, input, LABELS[colouring]));
    watch(["colouring"], () => {
      input.checked = store.colouring === colouring;
    });
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number | null} inspected
 */
function draw(canvas, inspected) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  if (!store.frame || !pen) return showCentre(["", "Waiting for the run"], false);
  pen.scale(devicePixelRatio, devicePixelRatio);

  const { buffer, run } = store.frame;
  const dial = new Dial(canvas, buffer);
  const { low, high, colours } = colourBins(buffer, store.colouring);
  const outlined = inspected ?? (store.pointedSlot === null ? null : dial.binOf(store.pointedSlot));
  drawRing(pen, dial, colours, shownBatch()?.rows ?? [], outlined);

  const isInspecting = inspected !== null;
  showCentre(isInspecting ? describeBin(buffer, inspected) : describeBuffer(buffer), isInspecting);
  setText(find("#scale-low", HTMLElement), `${valueName(buffer, store.colouring)} ${number(low)}`);
  setText(find("#scale-high", HTMLElement), number(high));
  find("#key-relabelled", HTMLElement).hidden = !run.config.buffer.kind.startsWith("her");
  const unknown = find("#key-unseen", HTMLElement);
  setText(unknown, store.colouring === "priority" ? "not yet drawn" : "not finite");
  unknown.hidden = !buffer.bins[store.colouring].some(
    (value, bin) => value === null && buffer.bins.filled[bin] > 0,
  );
}

/**
 * The scale spans the bins now shown. For priorities it is logarithmic.
 * @param {BufferSummary} buffer
 * @param {Colouring} colouring
 */
function colourBins(buffer, colouring) {
  const values = buffer.bins[colouring];
  const known = values.filter((value) => value !== null);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [null, null];
  /** @param {number} value */
  const place = (value) => (colouring === "priority" ? Math.log(Math.max(value, 1e-9)) : value);
  const [start, span] = [place(low ?? 0), place(high ?? 0) - place(low ?? 0)];
  const colours = values.map((value) =>
    value === null ? token("unseen") : scaleColour(span ? (place(value) - start) / span : 0.5),
  );
  return { low, high, colours };
}

/**
 * @param {BufferSummary} buffer
 * @param {Colouring} colouring
 */
function valueName(buffer, colouring) {
  const isUniform = buffer.priorities.source === "td_error";
  return colouring === "priority" && isUniform ? "|TD error|" : colouring;
}

/** @param {BufferSummary} buffer */
function describeBuffer({ size, capacity, pointer, added }) {
  const wraps = Math.floor(added / capacity);
  return [
    percent(size / capacity),
    `${count(size)} of ${counted(capacity, "slot")}`,
    `pointer at ${count(pointer)}`,
    wraps ? `wrapped ${wraps === 1 ? "once" : `${count(wraps)} times`}` : "not wrapped yet",
  ];
}

/**
 * @param {BufferSummary} buffer
 * @param {number} bin
 */
function describeBin(buffer, bin) {
  const { edges, filled } = buffer.bins;
  const [first, last] = [edges[bin], edges[bin + 1] - 1];
  const title = first === last ? `Slot ${count(first)}` : `Slots ${count(first)}–${count(last)}`;
  if (!filled[bin]) return [title, "empty"];
  const mean = first === last ? "" : "mean ";
  return [
    title,
    ...COLOURINGS.map(
      (name) => `${mean}${valueName(buffer, name)} ${number(buffer.bins[name][bin])}`,
    ),
  ];
}

/**
 * @param {string[]} lines
 * @param {boolean} isInspecting
 */
function showCentre(lines, isInspecting) {
  const centre = find("#ring-centre", HTMLElement);
  centre.classList.toggle("inspecting", isInspecting);
  fitChildren(centre, lines.length, () => make(centre.children.length ? "span" : "strong"));
  for (const [index, line] of lines.entries()) setText(centre.children[index], line);
}
