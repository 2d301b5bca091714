// What the server sends. A null number is one that was not finite, or is not known yet.

export type Maybe = number | null;
export type State =
  "created" | "running" | "paused" | "stopped" | "finished" | "failed" | "interrupted";

export interface Settings {
  env: string;
  seed: number;
  total_steps: number;
  max_steps_per_second: number;
  buffer: { kind: string; capacity: number; n_step: number };
  agent: { learning_starts: number; loss: string };
}

export interface Run {
  id: string;
  name: string;
  state: State;
  step: number;
  updates: number;
  episodes: number;
  evaluating: boolean;
  device: string;
  steps_per_second: number;
  epsilon: Maybe;
  beta: Maybe;
  eval_return: Maybe;
  success_rate: Maybe;
  error: string | null;
  config: Settings;
}

export type Colouring = "priority" | "age" | "reward" | "replays";

export interface BufferSummary {
  capacity: number;
  size: number;
  pointer: number;
  added: number;
  priorities: { edges: number[]; counts: number[]; unseen: number; source: string };
  bins: { edges: number[]; filled: number[] } & Record<Colouring, Maybe[]>;
}

export interface Row {
  id: number;
  slot: number;
  obs: unknown;
  action: number;
  reward: Maybe;
  discount: Maybe;
  terminated: boolean;
  q: Maybe;
  target: Maybe;
  td_error: Maybe;
  probability: Maybe;
  weight: Maybe;
  age: number;
  relabelled: boolean;
}

export interface Batch {
  update: number;
  step: number;
  loss: Maybe;
  rows: Row[];
}

export interface Curve {
  step: number[];
  mean: Maybe[];
  min: Maybe[];
  max: Maybe[];
}

export interface Frame {
  run: Run;
  buffer: BufferSummary;
  batch: Batch | null;
  metrics: Record<string, Curve>;
  metrics_from: number;
}

export interface Problem {
  field: string;
  message: string;
}

export interface Schema {
  type?: string;
  description?: string;
  enum?: string[];
  $ref?: string;
  properties?: Record<string, Schema>;
  $defs?: Record<string, Schema>;
}

declare global {
  const Plotly: {
    react(plot: HTMLElement, traces: object[], layout: object, config: object): Promise<unknown>;
  };
}
