// The entry of an exported report, which holds its data and has no server.
/** @import { Comparison, Overlay, Study } from "./answers.js" */
import { find, make, setText } from "../dom.js";
import { count, counted, moment } from "../format.js";
import { flatten } from "../settings.js";
import { store, update, watch } from "../store.js";
import { startTheme } from "../theme.js";
import { mountResults } from "./results.js";

/** @type {{ study: Study & { settings: object, vary: object }, comparison: Comparison, overlays: Overlay[] }} */
const { study, comparison, overlays } = JSON.parse(find("#data", HTMLScriptElement).text);

startTheme();
const size = `${counted(comparison.arms.length, "arm")} × ${counted(study.seeds.length, "seed")}`;
const progress = `${count(study.done)} of ${counted(study.total, "run")} ended`;
setText(find("#facts", HTMLElement), `${size} · ${progress} · made ${moment(study.created_at)}`);

const differing = new Set(["name", "seed", ...comparison.settings.map(([key]) => key)]);
for (const [key, value] of flatten(study.settings)) {
  if ([...differing].some((other) => other === key || other.startsWith(`${key}.`))) continue;
  const term = make("div", {}, make("dt", {}, key), make("dd", {}, JSON.stringify(value)));
  find("#shared dl", HTMLElement).append(term);
}

watch(["metric", "axis"], () => {
  const [metric, axis] = [store.metric ?? overlays[0].metric, store.axis ?? "steps"];
  const overlay = overlays.find((each) => each.metric === metric && each.axis === axis);
  update({ compared: overlay ? { comparison, overlay } : null });
});
mountResults(find("#results", HTMLElement), {
  choose: (changes) => update({ ...(changes.metric && { threshold: null }), ...changes }),
});
