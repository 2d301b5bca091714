/** @import { Arm, ArmRun, Compared, Host } from "./answers.js" */
import { fitChildren, make, setText } from "../dom.js";
import { number } from "../format.js";
import { Panel } from "../parts/panel.js";
import { runLabel } from "./arms.js";
import { armCell, fillLine } from "./grid.js";

const HELP = "Each run’s seed, and its final score or else its state. None is left out.";

/**
 * @param {Element} parent
 * @param {Host} host
 */
export function mountSeeds(parent, host) {
  const list = make("div");
  const help = host.runs ? `${HELP} A run that is on this server links to its Live tab.` : HELP;
  const panel = new Panel(parent, { id: "seeds", title: "Every run", help }, list);
  panel.show("seed and final score");

  /** @param {Compared} compared */
  return ({ comparison: { arms } }) => {
    fitChildren(list, arms.length, () => make("div", {}, make("div"), make("ul")));
    for (const [place, arm] of arms.entries()) {
      const [name, chips] = list.children[place].children;
      fillLine(name, [armCell(arm, place)], () => make("h3"));
      fitChildren(chips, arm.runs.length, () =>
        make("li", {}, make("a", {}, make("small"), " ", make("span"))),
      );
      for (const [index, link] of chips.querySelectorAll("a").entries()) {
        showRun(link, arm, arm.runs[index], host);
      }
    }
  };
}

/**
 * @param {HTMLAnchorElement} link
 * @param {Arm} arm
 * @param {ArmRun} run
 * @param {Host} host
 */
function showRun(link, arm, run, host) {
  const outcome = run.score === null ? run.state : number(run.score);
  setText(link.children[0], String(run.seed ?? ""));
  setText(link.children[1], outcome);
  link.dataset.state = run.state;
  link.title = [`${runLabel(arm, run)}: ${outcome}`, run.error].filter(Boolean).join(". ");
  if (run.run_id && host.runs) link.href = host.runs.linkTo(run.run_id);
  else link.removeAttribute("href");
}
