// What a run's state allows.
/** @import { Run } from "./types.js" */

/** @param {Pick<Run, "state">} run */
export function hasEnded({ state }) {
  return ["stopped", "finished", "failed", "interrupted"].includes(state);
}

/**
 * Whether this server has a trainer for it that takes commands.
 * @param {Run | undefined} run
 */
export function canTrain(run) {
  return run !== undefined && !hasEnded(run) && !run.elsewhere;
}

/** @param {Run} run */
export function canResume(run) {
  return hasEnded(run) && run.state !== "finished";
}

/** @param {Run} run */
export function isAheadOfCheckpoint(run) {
  return (run.checkpoint_step ?? 0) < run.step;
}
