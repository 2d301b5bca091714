import { find, fitChildren, make, setText } from "../dom.js";
import { isForeign } from "../run-state.js";
import { keepDrawn } from "../scheduler.js";
import { flatten } from "../settings.js";
import { store } from "../store.js";
import { mountRunList } from "./list.js";

export function mountRuns() {
  const tab = find("#runs", HTMLElement);
  mountRunList();
  keepDrawn(tab, ["unreadable"], showUnreadable);
  keepDrawn(tab, ["frame"], showSettings);
}

function showUnreadable() {
  const panel = find("#unreadable", HTMLElement);
  panel.hidden = !store.unreadable.length;
  const pairs = store.unreadable.map(({ id, reason }) => [id, reason]);
  fillTerms(find("dl", HTMLElement, panel), pairs);
}

function showSettings() {
  const run = store.frame?.run;
  find("#run-settings", HTMLElement).hidden = !run;
  if (!run) return;
  setText(find("#settings-title", HTMLElement), `Settings of ${run.name}`);
  const pairs = [...flatten(run.config)]
    .filter(([, value]) => !isForeign(run) || (value !== null && value !== ""))
    .map(([key, value]) => [key, JSON.stringify(value)]);
  fillTerms(find("#settings", HTMLElement), pairs);
}

/**
 * @param {HTMLElement} list
 * @param {string[][]} pairs each a term and its text
 */
function fillTerms(list, pairs) {
  fitChildren(list, pairs.length, () => make("div", {}, make("dt"), make("dd")));
  for (const [index, pair] of pairs.entries()) {
    for (const [place, text] of pair.entries()) setText(list.children[index].children[place], text);
  }
}
