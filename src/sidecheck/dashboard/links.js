// A link to another view would load Streamlit anew. Handed to it as a step in the browser's
// history, it only redraws the page.
if (!window.sidecheckLinks) {
  window.sidecheckLinks = true;
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    const href = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
    if (!href?.startsWith("?") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", href);
    dispatchEvent(new PopStateEvent("popstate"));
    if (!link.closest(".stay")) document.querySelector(".stMain")?.scrollTo(0, 0);
  });
}
