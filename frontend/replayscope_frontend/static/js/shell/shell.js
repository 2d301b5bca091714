import { find, fitChildren, isAway, make, setText } from "../dom.js";
import { ADDRESS_KEYS, linkTo, linkToBatch, linkToTransition, TABS } from "../navigation.js";
import { store, update, watch } from "../store.js";

const NOTICE_MS = 15_000;
let noticeTimer = 0;

/** The tabs, the notices, and what stands in for the panels when there is no run. */
export function mountShell() {
  watch(["runs", "runsStarting", ...ADDRESS_KEYS], showView);
  watch(["frame", "notice", "isServerAway", "isStreamLost"], showNotices);
  watch(["frame"], showPauseCause);
  watch(["notice"], () => {
    clearTimeout(noticeTimer);
    if (store.notice) noticeTimer = setTimeout(dismiss, NOTICE_MS);
  });
  addEventListener("click", ({ target }) => closeHelp(target));
  addEventListener("keydown", ({ key }) => key === "Escape" && closeHelp(null));
}

function showView() {
  const focused = document.activeElement;
  for (const tab of TABS) {
    const link = find(`#tab-${tab}`, HTMLAnchorElement);
    link.href = linkTo({ tab });
    link.ariaCurrent = tab === store.tab ? "page" : null;
    find(`#${tab}`, HTMLElement).hidden = tab !== store.tab || (!store.runId && tab !== "learn");
  }
  // The keyboard's focus would be lost with the tab that held it.
  if (focused && isAway(focused)) {
    find(`#tab-${store.tab}`, HTMLElement).focus({ preventScroll: true });
  }
  const welcome = find("#welcome", HTMLElement);
  welcome.hidden = Boolean(store.runId) || !store.runs || store.tab === "learn";
  const [title, text] = store.runsStarting
    ? ["Preparing a run", "It opens here in a few seconds. The very first one takes longer."]
    : ["No runs yet", "Train an agent, and watch its replay buffer fill, wrap and get drawn from."];
  setText(find("h2", HTMLElement, welcome), title);
  setText(find("p", HTMLElement, welcome), text);
  find("button", HTMLElement, welcome).hidden = store.runsStarting > 0;
}

function dismiss() {
  update({ notice: "" });
}

function showNotices() {
  const error = store.frame?.run.error;
  const texts = [
    (store.isServerAway || store.isStreamLost) && "The connection is lost. Trying again…",
    error && `Run ${store.frame?.run.state}. ${error}`,
    !store.isServerAway && store.notice,
  ].filter(Boolean);
  const notices = find("#notices", HTMLElement);
  fitChildren(notices, texts.length, () => make("p"));
  for (const [index, text] of texts.entries()) setText(notices.children[index], String(text));
}

function showPauseCause() {
  const cause = store.frame?.run.paused_by;
  const notice = find("#pause-cause", HTMLElement);
  notice.hidden = !cause;
  if (!cause) return;
  setText(find("span", HTMLElement, notice), `The run paused itself. ${cause.message}`);
  const link = find("a", HTMLAnchorElement, notice);
  setText(link, cause.update === null ? "Inspect the transition" : "Inspect the batch");
  link.href =
    cause.update === null ? linkToTransition(cause.transition ?? 0) : linkToBatch(cause.update);
}

/** @param {EventTarget | null} clicked */
function closeHelp(clicked) {
  for (const help of document.querySelectorAll("details.help[open]")) {
    if (!(clicked instanceof Node && help.contains(clicked))) help.removeAttribute("open");
  }
}
