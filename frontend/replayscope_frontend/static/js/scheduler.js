/** @import { Key } from "./store.js" */
import { isAway } from "./dom.js";
import { watch } from "./store.js";

// After a slow redraw the page rests this many times as long, to stay free for clicks and the ring.
const REST_FACTOR = 1;
// And after a press, so that its answer shows before the next slow redraw begins.
const PRESS_REST_MS = 250;

/** @typedef {{ element: Element, draw: () => void, everyMs: number, drawnAt: number }} Job */
/** @type {Set<Job>} in the order that they went stale */
const stale = new Set();
let isScheduled = false;
let restUntil = 0;
let pressRestUntil = 0;

for (const event of ["pointerdown", "pointerup", "keydown"]) {
  const rest = () => {
    // A key that is held down must not keep the charts from ever being drawn.
    const now = performance.now();
    if (event !== "keydown" || now > pressRestUntil + PRESS_REST_MS) {
      pressRestUntil = now + PRESS_REST_MS;
    }
  };
  addEventListener(event, rest, { capture: true });
}

/**
 * Redraws a panel when the store's keys or its size change, if it can be seen. Panels with an
 * `everyMs` are the slow ones, and take turns.
 * @param {Element} element
 * @param {Key[]} keys
 * @param {() => void} draw
 * @param {number} everyMs the least time between redraws
 * @returns {() => void} asks for a redraw
 */
export function keepDrawn(element, keys, draw, everyMs = 0) {
  const job = { element, draw, everyMs, drawnAt: Number.NEGATIVE_INFINITY };
  let isInView = false;
  const invalidate = () => {
    if (!isInView || isAway(element)) return;
    stale.add(job);
    schedule();
  };
  new IntersectionObserver((entries) => {
    isInView = entries.at(-1)?.isIntersecting ?? false;
    invalidate();
  }).observe(element);
  new ResizeObserver(invalidate).observe(element);
  watch([...keys, "tab"], invalidate);
  return invalidate;
}

function schedule() {
  if (isScheduled || !stale.size) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    try {
      drawDue();
    } finally {
      schedule();
    }
  });
}

function drawDue() {
  for (const job of [...stale]) {
    const now = performance.now();
    if (job.everyMs && now < Math.max(restUntil, pressRestUntil, job.drawnAt + job.everyMs))
      continue;
    stale.delete(job);
    if (isAway(job.element) || !job.element.clientWidth) continue;
    job.drawnAt = now;
    job.draw();
    if (job.everyMs) restUntil = now + (1 + REST_FACTOR) * (performance.now() - now) + 1;
  }
}
