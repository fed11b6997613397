// Keeps each element that has `data-live` and an id as the server would draw it now.
const PAUSE_MS = 2000;
const regions = document.querySelectorAll("[data-live]");
const stale = document.getElementById("stale");
// A page that shows a refused form stands at the address of the POST, and names its own.
const address = document.body.dataset.address || location.href;

function inUse(region) {
  const selection = getSelection();
  return (
    region.querySelector(":focus-visible, :active, details[open]") ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

async function refresh() {
  const response = await fetch(address, { signal: AbortSignal.timeout(15000) });
  if (!response.ok || response.redirected) throw new Error(`status ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh && !fresh.isEqualNode(region) && !inUse(region)) redraw(region, fresh);
  }
}

function redraw(region, fresh) {
  const scrolled = [...region.querySelectorAll(".sheet")].map((sheet) => sheet.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".sheet").forEach((sheet, n) => (sheet.scrollLeft = scrolled[n] ?? 0));
}

async function keepFresh() {
  if (!document.hidden) stale.hidden = await refresh().then(() => true, () => false);
  setTimeout(keepFresh, PAUSE_MS);
}

if (regions.length) setTimeout(keepFresh, PAUSE_MS);
