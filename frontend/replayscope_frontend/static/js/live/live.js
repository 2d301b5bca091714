import { find } from "../dom.js";
import { mountLoss } from "../parts/loss.js";
import { mountRing } from "../ring/ring.js";
import { mountBatch } from "./batch.js";
import { mountMetrics } from "./metrics.js";
import { mountOccupancy } from "./occupancy.js";
import { mountPriorities } from "./priorities.js";
import { mountReturns } from "./returns.js";
import { mountVitals } from "./vitals.js";

export function mountLive() {
  const tab = find("#live", HTMLElement);
  mountVitals();
  mountRing(tab, "ring");
  mountPriorities(tab);
  mountLoss(tab, "loss");
  mountOccupancy(tab);
  mountReturns(tab);
  mountBatch(tab);
  mountMetrics(tab);
}
