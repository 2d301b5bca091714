/** @import { Curve, Frame } from "./types.js" */
import { streamAddress } from "./api.js";
import { store, update, watch } from "./store.js";

const RETRY_MS = 1000;
// The server repeats a frame every second, so this much silence is a dead line.
const SILENCE_MS = 10_000;
const NO_SUCH_RUN = 4404;

/** @type {WebSocket | null} */
let socket = null;
let timer = 0;

/** Keeps the store's frame and metrics in step with the chosen run. */
export function followChosenRun() {
  watch(["runId"], () => {
    update({ frame: null, metrics: {}, heldBatch: null, spike: null, isStreamLost: false });
    connect();
  });
}

function connect() {
  clearTimeout(timer);
  if (socket) {
    socket.onmessage = socket.onclose = null;
    // Closing a socket that is still opening is logged as a failure.
    const old = socket;
    if (old.readyState === WebSocket.CONNECTING) old.onopen = () => old.close();
    else old.close();
  }
  socket = store.runId ? new WebSocket(streamAddress(store.runId)) : null;
  if (!socket) return;

  let lastText = "";
  socket.onmessage = ({ data }) => {
    reconnectIn(SILENCE_MS);
    if (data === lastText) return;
    lastText = data;
    /** @type {Frame} */
    const frame = JSON.parse(data);
    update({ frame, metrics: withChanges(store.metrics, frame), isStreamLost: false });
  };
  socket.onclose = ({ code }) => {
    clearTimeout(timer);
    if (code === NO_SUCH_RUN) return;
    update({ isStreamLost: true });
    reconnectIn(RETRY_MS);
  };
}

/** @param {number} delay */
function reconnectIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(connect, delay);
}

/**
 * @param {Record<string, Curve>} held
 * @param {Frame} frame
 */
function withChanges(held, frame) {
  const curves = Object.entries(frame.metrics).map(([name, tail]) => {
    const old = held[name] ?? tail;
    const kept = old.step.findLastIndex((step) => step < frame.metrics_from) + 1;
    if (kept === old.step.length && !tail.step.length) return [name, old];
    const columns = Object.entries(tail).map(([key, column]) => [
      key,
      [...Object(old)[key].slice(0, kept), ...column],
    ]);
    return [name, Object.fromEntries(columns)];
  });
  return Object.fromEntries(curves);
}
