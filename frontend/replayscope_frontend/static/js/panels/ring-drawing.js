/** @import { BufferSummary, Row } from "../types.js" */
import { count } from "../format.js";
import { token } from "../theme.js";

const TURN = 2 * Math.PI;
const MARGIN = 26;
const MOST_NUMBERED_SLOTS = 24;
const MOST_SEPARATED_SLOTS = 120;

/** The ring's place on its canvas, in CSS pixels, with slot 0 at the top. */
export class Dial {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {BufferSummary} buffer
   */
  constructor(canvas, buffer) {
    this.buffer = buffer;
    this.x = canvas.clientWidth / 2;
    this.y = canvas.clientHeight / 2;
    this.outer = Math.max(Math.min(this.x, this.y) - MARGIN, 40);
    this.inner = this.outer * 0.76;
    this.hasSingleSlots = buffer.bins.filled.length === buffer.capacity;
  }

  /** @param {number} slot may be fractional */
  angle(slot) {
    return (slot / this.buffer.capacity - 0.25) * TURN;
  }

  /**
   * @param {number} slot
   * @param {number} radius
   * @returns {[number, number]}
   */
  point(slot, radius) {
    const angle = this.angle(slot);
    return [this.x + radius * Math.cos(angle), this.y + radius * Math.sin(angle)];
  }

  /** @param {number} slot */
  binOf(slot) {
    return this.buffer.bins.edges.findLastIndex((edge) => edge <= slot);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  binAt(x, y) {
    const radius = Math.hypot(x - this.x, y - this.y);
    if (radius < this.inner - 4 || radius > this.outer + 4) return null;
    const turn = (Math.atan2(y - this.y, x - this.x) / TURN + 1.25) % 1;
    return this.binOf(turn * this.buffer.capacity);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 * @param {string[]} colours one for each bin
 * @param {Row[]} rows the batch to mark
 * @param {number | null} inspected a bin to outline
 */
export function drawRing(pen, dial, colours, rows, inspected) {
  drawSlots(pen, dial, colours);
  drawNumbers(pen, dial);
  drawBatch(pen, dial, rows);
  drawPointer(pen, dial);
  if (inspected === null) return;
  const { edges } = dial.buffer.bins;
  traceSector(pen, dial, edges[inspected], edges[inspected + 1], 3);
  stroke(pen, "ink", 1.5);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 * @param {string[]} colours
 */
function drawSlots(pen, dial, colours) {
  const { capacity, size, bins } = dial.buffer;
  traceSector(pen, dial, 0, capacity);
  fill(pen, token("empty"));
  // Each bin reaches a little under the next, or smoothed edges would leave seams between them.
  const overlap = capacity / 1500;
  for (const [bin, filled] of bins.filled.entries()) {
    if (!filled) break;
    traceSector(pen, dial, bins.edges[bin], Math.min(bins.edges[bin + 1] + overlap, size));
    fill(pen, colours[bin]);
  }
  if (capacity > MOST_SEPARATED_SLOTS) return;
  pen.beginPath();
  for (let slot = 0; slot < capacity; slot++) {
    traceSpoke(pen, dial, slot, dial.inner - 1, dial.outer + 1);
  }
  stroke(pen, "surface", capacity > MOST_NUMBERED_SLOTS ? 1.5 : 4);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 */
function drawNumbers(pen, dial) {
  const { capacity, pointer } = dial.buffer;
  pen.font = `${token("text-s")} ${token("font")}`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  if (capacity <= MOST_NUMBERED_SLOTS) {
    for (let slot = 0; slot < capacity; slot++) {
      const [x, y] = dial.point(slot + 0.5, (dial.inner + dial.outer) / 2);
      traceDot(pen, x, y, 11);
      fill(pen, token("surface"));
      pen.fillStyle = token("ink");
      pen.fillText(String(slot), x, y + 1);
    }
    return;
  }
  pen.beginPath();
  pen.fillStyle = token("muted");
  for (let eighth = 0; eighth < 8; eighth++) {
    const slot = Math.round((capacity * eighth) / 8);
    traceSpoke(pen, dial, slot, dial.outer + 2, dial.outer + 6);
    const isUnderPointer = Math.cos(dial.angle(slot) - dial.angle(pointer)) > 0.985;
    if (isUnderPointer) continue;
    pen.save();
    pen.translate(...dial.point(slot, dial.outer + 17));
    // At the sides, a number fits only along the ring.
    if (eighth % 4 === 2) pen.rotate(dial.angle(slot) + TURN / 4);
    pen.textAlign = eighth % 2 === 0 ? "center" : eighth < 4 ? "left" : "right";
    pen.fillText(count(slot), 0, 0);
    pen.restore();
  }
  stroke(pen, "muted", 1);
}

/**
 * Dots that would land on each other pile inwards, so a favoured stretch stands out.
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 * @param {Row[]} rows
 */
function drawBatch(pen, dial, rows) {
  const { capacity } = dial.buffer;
  const radius = capacity <= MOST_NUMBERED_SLOTS ? 5 : 2.75;
  const spacing = 2 * radius + 1.5;
  const places = Math.floor((TURN * dial.inner) / spacing);
  const tallest = Math.max(Math.floor((dial.inner * 0.3) / spacing), 1);
  const piles = new Uint16Array(places);
  for (const { slot, relabelled } of rows) {
    const height = Math.min(piles[Math.floor(((slot + 0.5) / capacity) * places)]++, tallest);
    const [x, y] = dial.point(slot + 0.5, dial.inner - radius - 5 - height * spacing);
    traceDot(pen, x, y, relabelled ? radius - 0.5 : radius);
    if (relabelled) stroke(pen, "relabelled", 1.5);
    else fill(pen, token("drawn"));
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 */
function drawPointer(pen, dial) {
  const { pointer, capacity } = dial.buffer;
  const slot = dial.hasSingleSlots ? pointer + 0.5 : pointer;
  if (capacity > MOST_SEPARATED_SLOTS) {
    pen.beginPath();
    traceSpoke(pen, dial, slot, dial.inner, dial.outer);
    stroke(pen, "surface", 4);
    stroke(pen, "ink", 1.5);
  }
  const halfWidth = (7 / (TURN * dial.outer)) * capacity;
  pen.beginPath();
  pen.moveTo(...dial.point(slot, dial.outer + 2));
  pen.lineTo(...dial.point(slot - halfWidth, dial.outer + 15));
  pen.lineTo(...dial.point(slot + halfWidth, dial.outer + 15));
  pen.closePath();
  stroke(pen, "surface", 3);
  fill(pen, token("ink"));
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 * @param {number} from
 * @param {number} to
 */
function traceSector(pen, dial, from, to, grow = 0) {
  pen.beginPath();
  pen.arc(dial.x, dial.y, dial.outer + grow, dial.angle(from), dial.angle(to));
  pen.arc(dial.x, dial.y, dial.inner - grow, dial.angle(to), dial.angle(from), true);
  pen.closePath();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Dial} dial
 * @param {number} slot
 * @param {number} inner
 * @param {number} outer
 */
function traceSpoke(pen, dial, slot, inner, outer) {
  pen.moveTo(...dial.point(slot, inner));
  pen.lineTo(...dial.point(slot, outer));
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 */
function traceDot(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} colour
 */
function fill(pen, colour) {
  pen.fillStyle = colour;
  pen.fill();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name a theme token
 * @param {number} width
 */
function stroke(pen, name, width) {
  pen.strokeStyle = token(name);
  pen.lineWidth = width;
  pen.stroke();
}
