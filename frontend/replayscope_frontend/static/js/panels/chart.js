/** @import { Curve, Frame } from "../types.js" */
import { find, setText } from "../dom.js";
import { count } from "../format.js";
import { keepDrawn } from "../scheduler.js";
import { store } from "../store.js";
import { faded, token } from "../theme.js";

const REDRAW_MS = 400;
const CLEAR = "rgba(0,0,0,0)";
const CONFIG = { displayModeBar: false, doubleClick: "autosize", showTips: false };

/**
 * @typedef {object} Figure
 * @property {object[]} traces
 * @property {object} x the axis, over the defaults
 * @property {object} y
 * @property {object} [y2] an axis on the right
 * @property {boolean} [hasLegend]
 * @property {string} aside a line beside the panel's title
 *
 * @typedef {HTMLElement & {
 *   layout?: { xaxis: { autorange?: boolean, range?: [number, number] } },
 *   on?: (event: string, listener: () => void) => void,
 * }} Plot
 */

/**
 * A Plotly panel that keeps its zoom while data arrives.
 * @param {string} id
 * @param {(frame: Frame, zoom: [number, number] | null) => Figure | string} describe
 *   gives the figure, or the reason that there is none yet
 */
export function mountChart(id, describe) {
  const panel = find(`#${id}`, HTMLElement);
  /** @type {Plot} */
  const plot = find(".plot", HTMLElement, panel);
  let isDragging = false;
  /** @type {string | null} */
  let plottedRun = null;

  const draw = () => {
    if (isDragging) return;
    const axis = plottedRun === store.runId ? plot.layout?.xaxis : null;
    const zoom = axis?.autorange === false ? (axis.range ?? null) : null;
    const figure = store.frame ? describe(store.frame, zoom) : "Waiting for the run";
    const isEmpty = typeof figure === "string";
    setText(find(".placeholder", HTMLElement, panel), isEmpty ? figure : "");
    setText(find(".aside", HTMLElement, panel), isEmpty ? "" : figure.aside);
    if (isEmpty) return;
    Plotly.react(plot, figure.traces, layoutFor(plot, figure), CONFIG);
    if (plottedRun === null) plot.on?.("plotly_relayout", redraw);
    plottedRun = store.runId;
  };
  const redraw = keepDrawn(plot, ["frame", "theme"], draw, REDRAW_MS);

  // A redraw in the middle of a drag would undo it.
  plot.addEventListener("pointerdown", ({ button }) => {
    isDragging = button === 0;
  });
  for (const event of ["pointerup", "pointercancel", "blur"]) {
    addEventListener(event, () => {
      if (isDragging) redraw();
      isDragging = false;
    });
  }
}

/**
 * @param {HTMLElement} plot
 * @param {Figure} figure
 */
function layoutFor(plot, { x, y, y2, hasLegend = false }) {
  const axis = {
    gridcolor: token("grid"),
    linecolor: token("line"),
    zeroline: false,
    autorange: true,
  };
  return {
    width: plot.clientWidth,
    height: plot.clientHeight,
    uirevision: store.runId,
    margin: { l: 58, r: y2 ? 56 : 18, t: hasLegend ? 24 : 6, b: 40, autoexpand: false },
    font: { family: token("font"), size: 11, color: token("muted") },
    paper_bgcolor: CLEAR,
    plot_bgcolor: CLEAR,
    hovermode: "x",
    showlegend: hasLegend,
    legend: {
      orientation: "h",
      x: 0,
      y: 1,
      yanchor: "bottom",
      traceorder: "normal",
      bgcolor: CLEAR,
    },
    xaxis: { ...axis, showline: true, ...x },
    yaxis: { ...axis, ...y },
    ...(y2 && { yaxis2: { ...axis, overlaying: "y", side: "right", showgrid: false, ...y2 } }),
  };
}

/** @param {string} text */
export function titled(text) {
  return { title: { text, font: { size: 11 }, standoff: 6 } };
}

/**
 * An axis of whole numbers.
 * @param {string} title
 * @param {number} largest
 */
export function countAxis(title, largest) {
  return { ...titled(title), rangemode: "tozero", ...(largest <= 4 && { dtick: 1 }) };
}

/** @param {string} title */
export function logAxis(title) {
  return { ...titled(title), type: "log", minorloglabels: "complete" };
}

export function stepAxis() {
  return { ...titled("environment step"), rangemode: "tozero", hoverformat: "," };
}

/**
 * The area between a curve's least and greatest values, so that thinning hides no extreme.
 * @param {Curve} curve
 * @param {string} colour a theme token
 */
export function band(curve, colour) {
  // Plotly fills across a gap with a false wedge, so bins that are not finite are left out.
  /** @param {(number | null)[]} values */
  const finite = (values) => values.filter((_, bin) => curve.mean[bin] !== null);
  const edge = { x: finite(curve.step), mode: "lines", hoverinfo: "skip", showlegend: false };
  const line = { width: 0.75, color: faded(colour, 0.25) };
  return [
    { ...edge, line, y: finite(curve.min) },
    { ...edge, line, y: finite(curve.max), fill: "tonexty", fillcolor: faded(colour, 0.2) },
  ];
}

/**
 * @param {string} name
 * @param {number[]} x
 * @param {(number | null)[]} y
 * @param {string} colour a theme token
 */
export function line(name, x, y, colour) {
  return {
    name,
    x,
    y,
    mode: x.length > 1 ? "lines" : "markers",
    line: { width: 1.5, color: token(colour) },
    marker: { color: token(colour) },
    hovertemplate: "%{y:.4~g}",
  };
}

/** @param {Frame} frame */
export function whyNoUpdates({ run }) {
  const first = run.config.agent.learning_starts;
  return run.step <= first
    ? `Learning starts after step ${count(first)}. Until then the buffer only fills.`
    : "No update has been made yet.";
}
