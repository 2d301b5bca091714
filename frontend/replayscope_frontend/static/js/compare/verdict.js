/** @import { Arm, Compared } from "./answers.js" */
import { make, setText } from "../dom.js";
import { counted } from "../format.js";
import { runLabel } from "./arms.js";
import { fillLine } from "./grid.js";

const MOST_NAMED = 4;

/** @param {Element} parent */
export function mountVerdict(parent) {
  const sentence = make("p", { className: "sentence" });
  const notes = make("ul");
  parent.append(make("section", { id: "verdict", className: "panel" }, sentence, notes));
  /** @param {Compared} compared */
  return ({ comparison: { verdict, cautions, arms } }) => {
    setText(sentence, verdict);
    const cells = [
      ...cautions.map((text) => ({ text, className: "caution" })),
      ...failures(arms).map((text) => ({ text, className: "failure" })),
    ];
    fillLine(notes, cells, () => make("li"));
  };
}

/**
 * One line for each cause.
 * @param {Arm[]} arms
 */
function failures(arms) {
  /** @type {Map<string, string[]>} */
  const byCause = new Map();
  for (const arm of arms) {
    for (const run of arm.runs.filter(({ state }) => state === "failed")) {
      const cause = run.error ?? "No cause was recorded.";
      byCause.set(cause, [...(byCause.get(cause) ?? []), runLabel(arm, run)]);
    }
  }
  return [...byCause].map(([cause, labels]) => {
    const named =
      labels.slice(0, MOST_NAMED).join("; ") + (labels.length > MOST_NAMED ? "; …" : "");
    return `${counted(labels.length, "run")} failed (${named}). ${cause}`;
  });
}
