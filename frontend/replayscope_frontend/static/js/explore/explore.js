import { find } from "../dom.js";
import { mountRing } from "../ring/ring.js";
import { mountList } from "./list.js";
import { mountPriorityHistory } from "./priority-history.js";
import { mountStateMap } from "./state-map.js";

export function mountExplore() {
  const tab = find("#buffer", HTMLElement);
  mountRing(tab, "slots");
  mountStateMap(tab);
  mountPriorityHistory(tab);
  mountList(tab);
}
