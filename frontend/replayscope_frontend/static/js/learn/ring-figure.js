/** @import { SmallRing } from "./answers.js" */
import { decimal, shape } from "./figures.js";

const [INNER, OUTER] = [74, 164];
const GAP = 0.004; // of a turn

/** The ring's slots, with a hand that points to the next one to be written. */
export function ringFigure() {
  const slots = shape("g", {});
  const hand = shape(
    "g",
    { class: "hand" },
    shape("path", { d: "M0 -68 l10 20 h-7 v48 h-6 v-48 h-7z" }),
    shape("circle", { r: 8 }),
  );
  const element = shape("svg", { viewBox: "-190 -180 380 360", role: "img" }, slots, hand);
  return {
    element,
    /** @param {SmallRing} ring */
    draw(ring) {
      const { capacity, stored, added, pointer } = ring;
      slots.replaceChildren(...Array.from({ length: capacity }, (_, at) => drawSlot(ring, at)));
      // By the count of steps, so that it goes on round and never swings back.
      hand.style.rotate = `${(added + 0.5) / capacity}turn`;
      element.ariaLabel = `${stored.length} of ${capacity} slots filled, pointer at slot ${pointer}`;
    },
  };
}

/**
 * @param {SmallRing} ring
 * @param {number} slot
 */
function drawSlot({ capacity, stored, added, fit }, slot) {
  const step = stored.at(slot);
  const [from, to] = [slot / capacity + GAP, (slot + 1) / capacity - GAP];
  const outline =
    `M${at(OUTER, from)} A${OUTER} ${OUTER} 0 0 1 ${at(OUTER, to)} ` +
    `L${at(INNER, to - GAP)} A${INNER} ${INNER} 0 0 0 ${at(INNER, from + GAP)}z`;
  const [x, y] = at((INNER + OUTER) / 2, (from + to) / 2);
  const [nameX, nameY] = at(OUTER + 30, (from + to) / 2);
  const classes = [
    step ? "filled" : "empty",
    step?.id === added - 1 && "newest",
    fit?.rows.some((row) => row.slot === slot) && "drawn",
  ];
  return shape(
    "g",
    { class: `slot ${classes.filter(Boolean).join(" ")}` },
    shape("path", { d: outline }),
    shape("text", { x, y, class: "held" }, step ? `s = ${decimal(step.obs, 2)}` : "empty"),
    shape("text", { x: nameX, y: nameY }, `slot ${slot}`),
  );
}

/**
 * @param {number} radius
 * @param {number} turn clockwise from the top
 */
function at(radius, turn) {
  return [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];
}
