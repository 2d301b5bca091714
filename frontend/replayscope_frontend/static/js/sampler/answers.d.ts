// What the look-up of the Sampler tab answers.

import type { Maybe } from "../types.js";

export interface Audit {
  groups: number[];
  intended: number[];
  actual: number[];
}

export interface SideBySide {
  groups: number[];
  width: number;
  stored: number[];
  drawn: number[];
}

export interface Diagnostics {
  batches: number;
  batch_size: number;
  sampled: number;
  size: number;
  audit: { draws: number; by_chance: Audit; by_age: Audit } | null;
  ages: SideBySide;
  rewards: SideBySide;
  actions: SideBySide;
  weights: { groups: number[]; shares: number[]; least: Maybe; mean: Maybe } | null;
  correlation: Record<"drawn" | "consecutive", { by_lag: number[]; multiplier: number }> | null;
  staleness: { ids: number[]; stored: number[]; now: Maybe[]; rank_correlation: Maybe } | null;
  replay_ratio: number;
  stored_age: { steps: number; updates: number };
  drawn_age: { steps: number; updates: number };
  mean_replays: number;
  evicted: number;
  evicted_undrawn: number;
  effective_size: Maybe;
  effective_batch: Maybe;
  largest_q: Maybe;
  q_bound: Maybe;
}
