import { find, make } from "../dom.js";
import { ADDRESS_KEYS, linkTo } from "../navigation.js";
import { store, watch } from "../store.js";
import { buildHindsight } from "./hindsight.js";
import { buildPriorities } from "./priorities.js";
import { buildRing } from "./ring.js";
import { buildWhyReplay } from "./why-replay.js";

const LESSONS = [
  { name: "ring", title: "The ring", build: buildRing },
  { name: "why", title: "Why replay", build: buildWhyReplay },
  { name: "per", title: "Prioritized replay", build: buildPriorities },
  { name: "her", title: "Hindsight replay", build: buildHindsight },
];

/** Builds each lesson when it is first opened, so that the others cost the server nothing. */
export function mountLearn() {
  const views = LESSONS.map(({ name, title }, index) => ({
    link: make("a", {}, make("b", {}, String(index + 1)), " ", title),
    page: make("div", { id: `lesson-${name}`, className: "lesson" }),
  }));
  find("#learn", HTMLElement).append(
    make("nav", { ariaLabel: "Lessons" }, ...views.map(({ link }) => link)),
    ...views.map(({ page }) => page),
  );
  watch(ADDRESS_KEYS, () => {
    const chosen = LESSONS.find(({ name }) => name === store.lesson) ?? LESSONS[0];
    for (const [index, lesson] of LESSONS.entries()) {
      const { link, page } = views[index];
      link.href = linkTo({ lesson: lesson.name });
      link.ariaCurrent = lesson === chosen ? "page" : null;
      page.hidden = lesson !== chosen || store.tab !== "learn";
      if (!page.hidden && !page.hasChildNodes()) lesson.build(page);
    }
  });
}
