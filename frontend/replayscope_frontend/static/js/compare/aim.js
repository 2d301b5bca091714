// Among lines that cross and overlap, shows which run a click would open.
/** @import { Chart, Pick } from "../parts/chart.js" */
/** @import { Host } from "./answers.js" */
import { make, setText } from "../dom.js";
import { colourOf } from "./arms.js";

const PICK_PIXELS = 8;
const SVG = "http://www.w3.org/2000/svg";

/**
 * @typedef {object} Drawn a run's line, or its one dot
 * @property {string | null} id
 * @property {string} label
 * @property {number} place of its arm
 * @property {number[][]} points in the axes' own units, and not finite in a gap
 */

/**
 * It draws over the chart and not in it, since a redraw is far too slow to follow the pointer.
 * @param {Chart} chart
 * @param {() => Drawn[]} listDrawn
 * @param {Host} host
 */
export function aimAtRuns(chart, listDrawn, { runs }) {
  const { plot } = chart;
  const [canvas, halo, core] = ["svg", "path", "path"].map((tag) =>
    document.createElementNS(SVG, tag),
  );
  const name = make("span");
  const layer = make("div", { className: "aim", hidden: true, ariaHidden: "true" }, canvas, name);
  canvas.append(halo, core);
  plot.after(layer);

  /** @param {PointerEvent} event */
  const aim = ({ target, clientX, clientY, buttons }) => {
    const area = target instanceof Element && target.closest(".nsewdrag");
    if (!area || !plot.layout || buttons) return null;
    const [box, outer] = [area.getBoundingClientRect(), plot.getBoundingClientRect()];
    const [across, up] = [plot.layout.xaxis.range, plot.layout.yaxis.range];
    const xPerPixel = (across[1] - across[0]) / box.width;
    const yPerPixel = (up[1] - up[0]) / box.height;
    const x = across[0] + (clientX - box.left) * xPerPixel;
    const y = up[0] + (box.bottom - clientY) * yPerPixel;
    const run = nearest(listDrawn(), { x, y, xPerPixel, yPerPixel });
    if (!run) return null;

    const pixels = run.points.map(([x, y]) => [
      (x - across[0]) / xPerPixel,
      (up[1] - y) / yPerPixel,
    ]);
    for (const path of [halo, core]) path.setAttribute("d", outline(pixels));
    layer.style.setProperty("--arm", `var(--${colourOf(run.place)})`);
    layer.classList.toggle("dot", pixels.length === 1);
    layer.style.inset = `${box.top - outer.top}px ${outer.right - box.right}px ${outer.bottom - box.bottom}px ${box.left - outer.left}px`;
    name.dataset.side = clientY > box.top + box.height / 2 ? "top" : "bottom";
    setText(name, runs && run.id ? `${run.label} · click to open` : run.label);
    return run;
  };
  /** @param {Drawn | null} run */
  const show = (run) => {
    layer.hidden = !run;
    plot.classList.toggle("pickable", Boolean(runs && run?.id));
  };
  plot.addEventListener("pointermove", (event) => show(aim(event)));
  for (const event of ["pointerleave", "pointerdown"])
    plot.addEventListener(event, () => show(null));
  if (!runs) return;
  chart.whenPicked((pick) => {
    const id = nearest(listDrawn(), pick)?.id;
    if (id) runs.open(id);
  });
}

/**
 * Each stretch starts with a step of no length, which draws a lone point as a dot.
 * @param {number[][]} pixels
 */
function outline(pixels) {
  const isThere = pixels.map(([, y]) => Number.isFinite(y));
  return pixels
    .map((pixel, at) => (!isThere[at] ? "" : isThere[at - 1] ? `L${pixel}` : `M${pixel}h0`))
    .join("");
}

/**
 * @param {Drawn[]} drawn
 * @param {Pick} pick
 */
function nearest(drawn, pick) {
  /** @type {Drawn | null} */
  let found = null;
  let least = PICK_PIXELS;
  for (const run of drawn) {
    const offsets = run.points.map(([x, y]) => [
      (x - pick.x) / pick.xPerPixel,
      (y - pick.y) / pick.yPerPixel,
    ]);
    for (const [at, offset] of offsets.entries()) {
      const next = Number.isFinite(offsets[at + 1]?.[1]) ? offsets[at + 1] : offset;
      const distance = distanceToSegment(offset, next);
      // Of lines that coincide, the last is the one that is seen.
      if (distance <= least) [least, found] = [distance, run];
    }
  }
  return found;
}

/**
 * From the origin.
 * @param {number[]} from
 * @param {number[]} to
 */
function distanceToSegment([x, y], [toX, toY]) {
  const [across, up] = [toX - x, toY - y];
  const along = Math.min(Math.max(-(x * across + y * up) / (across ** 2 + up ** 2) || 0, 0), 1);
  return Math.hypot(x + along * across, y + along * up);
}
