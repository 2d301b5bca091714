// Not a module: a browser sends an Origin with those, so a server that refuses it serves none.
addEventListener(
  "error",
  async ({ target }) => {
    if (!(target instanceof HTMLScriptElement)) return;
    const answer = await fetch("api/ui/access", { method: "POST" })
      .then((response) => response.json())
      .catch(() => null);
    const notice = document.createElement("p");
    notice.textContent = answer?.detail ?? "The page’s scripts did not load. Reload it.";
    document.querySelector("#notices")?.replaceChildren(notice);
  },
  { capture: true },
);
