// A link to another view would load Streamlit anew. Handed to it as a step in the browser's
// history, it only redraws the page.
if (!window.sidecheckOpen) {
  window.sidecheckOpen = (href) => {
    history.pushState(null, "", href);
    dispatchEvent(new PopStateEvent("popstate"));
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    const href = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
    if (!href?.startsWith("?") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    sidecheckOpen(href);
    if (!link.closest(".stay")) document.querySelector(".stMain")?.scrollTo(0, 0);
  });
  // A checkbox of a list holds incidents' IDs, and the URL holds those that are ticked.
  document.addEventListener("change", (event) => {
    if (!event.target.matches(".sc input[type=checkbox]")) return;
    const query = new URLSearchParams(location.search);
    const ids = new Set(query.get("selected")?.split(",").filter(Boolean));
    for (const id of event.target.value.split(",")) event.target.checked ? ids.add(id) : ids.delete(id);
    ids.size ? query.set("selected", [...ids].join(",")) : query.delete("selected");
    sidecheckOpen(`?${query}`);
  });
  if (sessionStorage.sidecheckWanted && !location.search) sidecheckOpen(sessionStorage.sidecheckWanted);
  delete sessionStorage.sidecheckWanted;
}
