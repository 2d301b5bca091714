import { ApiError, request } from "../api.js";

export const WAITING = "Working it out…";

/**
 * The answer, or the reason that there is none.
 * @param {string} name
 * @param {object} body
 */
export function ask(name, body) {
  return request("POST", `ui/lessons/${name}`, body).catch((error) => {
    if (error instanceof ApiError) return error.message;
    throw error;
  });
}

/**
 * Asks now, and returns a function that asks again. Changes that are made while a call is out,
 * as by a dragged slider, share one more call.
 * @template Answer
 * @param {string} name
 * @param {() => object} describe gives the call's arguments
 * @param {(answer: Answer | string) => void} show
 */
export function keepAnswered(name, describe, show) {
  let [isAsking, isStale] = [false, false];
  async function refresh() {
    isStale = true;
    if (isAsking) return;
    isAsking = true;
    while (isStale) {
      isStale = false;
      show(await ask(name, describe()));
    }
    isAsking = false;
  }
  show(WAITING);
  refresh();
  return refresh;
}

/**
 * Settles at once for a lesson that is open, or else when the viewer comes back to it.
 * @param {HTMLElement} page
 */
export async function whenOpen(page) {
  if (!page.hidden) return;
  await new Promise((resolve) => {
    new MutationObserver((_, observer) => {
      if (!page.hidden) resolve(observer.disconnect());
    }).observe(page, { attributeFilter: ["hidden"] });
  });
}

export function randomSeed() {
  return Math.floor(Math.random() * 2 ** 32);
}
