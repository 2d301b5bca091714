import { find, setText } from "../dom.js";
import { ADDRESS_KEYS, go, linkTo } from "../navigation.js";
import { store, watch } from "../store.js";
import { followComparison } from "./feed.js";
import { mountPickers } from "./pickers.js";
import { mountResults } from "./results.js";
import { mountStudyBars } from "./study-bars.js";

const INVITATION =
  "One seed proves little. A study trains each variant on the same seeds, and says whether they differ.";

/** Before the shell, which moves the keyboard's focus out of a tab that has been hidden. */
export function mountCompare() {
  watch(ADDRESS_KEYS, showTab);
  watch(["compared", "comparisonTrouble", "studies", "runs", "arms", "overlaid"], showStandIn);
  followComparison();
  mountPickers();
  mountStudyBars();
  /** @param {string} run */
  const linkToRun = (run) => linkTo({ run, tab: "live" });
  mountResults(find("#results", HTMLElement), {
    // A threshold belongs to its metric.
    choose: (changes) => go(linkTo({ ...(changes.metric && { threshold: null }), ...changes })),
    runs: { linkTo: linkToRun, open: (id) => go(linkToRun(id)) },
  });
}

function showTab() {
  const [link, isOpen] = [find("#tab-compare", HTMLAnchorElement), store.tab === "compare"];
  link.href = linkTo({ tab: "compare" });
  link.ariaCurrent = isOpen ? "page" : null;
  find("#compare", HTMLElement).hidden = !isOpen;
  document.body.classList.toggle("comparing", isOpen);
}

function showStandIn() {
  const standIn = find("#no-comparison", HTMLElement);
  const [title, text, isInviting = false] = whyNothing();
  standIn.hidden = Boolean(store.compared?.comparison.arms.length);
  setText(find("h2", HTMLElement, standIn), title);
  setText(find("p", HTMLElement, standIn), text);
  find("button", HTMLElement, standIn).hidden = !isInviting;
}

/** @returns {[title: string, text: string, isInviting?: boolean]} */
function whyNothing() {
  const { compared, comparisonTrouble, studies, runs, arms, overlaid } = store;
  if (comparisonTrouble) return ["The comparison failed", `${comparisonTrouble} Trying again…`];
  const gone = compared?.comparison.cautions.join(" ");
  if (gone) return ["Nothing to compare", gone, true];
  if (!compared || !studies || arms || overlaid)
    return ["Comparing…", "Reading the runs’ histories."];
  if (studies.length)
    return ["Nothing is chosen", "Tick studies, their arms or single runs.", true];
  const alternative = runs?.length ? " Or tick single runs to overlay them." : "";
  return ["Does it help on your task?", INVITATION + alternative, true];
}
