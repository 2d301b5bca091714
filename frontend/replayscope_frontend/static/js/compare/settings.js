/** @import { Compared } from "./answers.js" */
import { Panel } from "../parts/panel.js";
import { armCell, grid } from "./grid.js";

const HELP = `Every setting whose value is not the same in all the arms. A dash means that an arm has no
such setting, or has not reported it.`;

/** @param {Element} parent */
export function mountSettings(parent) {
  const table = grid("Settings that differ");
  const heading = { id: "differences", title: "Settings that differ", help: HELP };
  const panel = new Panel(parent, heading, table.element);

  /** @param {Compared} compared */
  return ({ comparison: { arms, settings } }) => {
    if (arms.length < 2) return panel.cover("This needs two arms.");
    if (!settings.length) return panel.cover("No setting differs.");
    table.fill(
      ["Setting", ...arms.map(armCell)],
      settings.map(([key, values]) => [key, ...values.map((text) => ({ text, title: text }))]),
    );
    panel.show("all others are the same");
  };
}
