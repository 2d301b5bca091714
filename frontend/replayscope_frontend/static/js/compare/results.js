/** @import { Compared, Host } from "./answers.js" */
import { store, watch } from "../store.js";
import { mountChances } from "./chances.js";
import { mountCurves } from "./curves.js";
import { mountDiagnostics } from "./diagnostics.js";
import { mountScores } from "./scores.js";
import { mountSeeds } from "./seeds.js";
import { mountSettings } from "./settings.js";
import { mountThreshold } from "./threshold.js";
import { mountVerdict } from "./verdict.js";

// With more than these, the tables each need the whole width.
const FEW = { arms: 3, settings: 4, seeds: 15 };

/**
 * The panels that show the store's comparison, in the tab and in an exported report.
 * @param {HTMLElement} parent
 * @param {Host} host
 */
export function mountResults(parent, host) {
  /** @type {((compared: Compared) => void)[]} */
  const fillers = [
    mountVerdict(parent),
    mountCurves(parent, host),
    mountScores(parent, host),
    mountThreshold(parent, host),
    mountChances(parent),
    mountSettings(parent),
    mountDiagnostics(parent),
    mountSeeds(parent, host),
  ];
  watch(["compared", "threshold"], () => {
    const { compared } = store;
    parent.hidden = !compared?.comparison.arms.length;
    if (!compared || parent.hidden) return;
    const { arms, settings } = compared.comparison;
    parent.style.setProperty("--arms", String(arms.length));
    const isCrowded =
      arms.length > FEW.arms ||
      settings.length > FEW.settings ||
      arms.some(({ runs }) => runs.length > FEW.seeds);
    parent.classList.toggle("crowded", isCrowded);
    for (const fill of fillers) fill(compared);
  });
}
