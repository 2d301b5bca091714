import { count } from "../format.js";
import { faded } from "../theme.js";
import { countAxis, line, mountChart, stepAxis } from "./chart.js";

const MOST_WRAPS = 60;

// Every step stores one transition, so both lines follow exactly from the step count. Sampling
// them ten times a second would miss the wraps of a small buffer.
export function mountOccupancy() {
  mountChart("occupancy", ({ buffer: { capacity, added, size } }, zoom) => {
    if (!added) return "Nothing is stored yet. Press Start or Step.";
    const from = Math.min(Math.max(Math.floor(zoom?.[0] ?? 0), 0), added);
    const to = Math.max(Math.min(Math.ceil(zoom?.[1] ?? added), added), from);
    const corners = [0, size, added];
    const filled = {
      ...line("filled slots", corners, [0, size, size], "stored"),
      fill: "tozeroy",
      fillcolor: faded("stored", 0.15),
      hovertemplate: "%{y:,}",
    };
    const figure = {
      x: stepAxis(),
      y: countAxis("slots", size),
      hasLegend: true,
    };
    if ((to - from) / capacity > MOST_WRAPS) {
      const aside = `${count(Math.floor(added / capacity))} wraps: zoom in to see the pointer`;
      return { ...figure, traces: [filled], aside };
    }

    const steps = [from];
    for (let wrap = (Math.floor(from / capacity) + 1) * capacity; wrap <= to; wrap += capacity) {
      steps.push(wrap - 1, wrap);
    }
    steps.push(to);
    const slots = steps.map((step) => step % capacity);
    return {
      ...figure,
      traces: [filled, { ...line("pointer", steps, slots, "ink"), hovertemplate: "%{y:,}" }],
      aside: `capacity ${count(capacity)}`,
    };
  });
}
