// What a run's state and source allow.
/** @import { Run } from "./types.js" */

/** @param {Pick<Run, "state">} run */
export function hasEnded({ state }) {
  return ["stopped", "finished", "failed", "interrupted"].includes(state);
}

/**
 * Another program reports it, so this server has no checkpoint of it.
 * @param {Pick<Run, "source"> | undefined} run
 */
export function isGuest(run) {
  return run !== undefined && run.source !== "trainer";
}

/**
 * Someone else's training, or a file. Only what it tells is known of it.
 * @param {Pick<Run, "source"> | undefined} run
 */
export function isForeign(run) {
  return run?.source === "attached" || run?.source === "file";
}

/**
 * A guest takes its buffer with it.
 * @param {Run | undefined} run
 */
export function hasLeft(run) {
  return run !== undefined && isGuest(run) && hasEnded(run);
}

/** @param {Pick<Run, "source" | "state">} run */
export function stateName(run) {
  if (run.source === "file") return hasEnded(run) ? "closed" : "open";
  return run.source === "attached" && run.state === "stopped" ? "detached" : run.state;
}

/**
 * Whether it has a loop that takes commands from this server.
 * @param {Run | undefined} run
 */
export function canTrain(run) {
  return run !== undefined && !hasEnded(run) && !run.elsewhere && run.source !== "file";
}

/** @param {Run} run */
export function canResume(run) {
  return hasEnded(run) && !isGuest(run) && run.state !== "finished";
}

/** @param {Run} run */
export function isAheadOfCheckpoint(run) {
  return !isGuest(run) && (run.checkpoint_step ?? 0) < run.step;
}
