/** @import { Colouring, Run } from "./types.js" */
import { request } from "./api.js";
import { store, update, watch } from "./store.js";

export const TABS = ["live", "runs"];
/** @type {Colouring[]} */
export const COLOURINGS = ["priority", "age", "reward", "replays"];
const POLL_MS = 1000;

let listings = 0;

/**
 * The address of the current view, with some parts changed.
 * @param {{ run?: string, tab?: string }} changes
 */
export function linkTo(changes) {
  const current = { run: store.runId ?? "", tab: store.tab, colour: store.colouring };
  return `#${new URLSearchParams({ ...current, ...changes })}`;
}

/** Keeps the address and the list of runs current. The address says what is shown. */
export function startNavigation() {
  readAddress();
  addEventListener("hashchange", () => {
    readAddress();
    refreshRuns();
  });
  watch(["runId", "tab", "colouring"], () => {
    if (store.runId) history.replaceState(null, "", linkTo({}));
  });
  const poll = () => refreshRuns().then(() => setTimeout(poll, POLL_MS));
  poll();
}

function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  update({
    runId: parts.get("run") || null,
    tab: TABS.find((tab) => tab === parts.get("tab")) ?? "live",
    colouring: COLOURINGS.find((name) => name === parts.get("colour")) ?? "priority",
    notice: "",
  });
}

export async function refreshRuns() {
  const listing = ++listings;
  const asked = store.runId;
  /** @type {{ runs: Run[], starting: number } | null} */
  const overview = await request("GET", "ui/overview").catch(() => null);
  if (listing !== listings) return;
  if (!overview) return update({ isServerAway: true });

  const { runs, starting } = overview;
  if (store.isServerAway) update({ notice: "" });
  update({ runs, runsStarting: starting, isServerAway: false });
  if (asked !== store.runId || runs.some((run) => run.id === asked)) return;
  update({ runId: runs[0]?.id ?? null });
  if (asked) update({ notice: `Run ${asked} is no longer on this server.` });
}
