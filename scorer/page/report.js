// @ts-check
// Filters, sorts and unpacks the report's epochs. The page reads without it.

const form = /** @type {HTMLFormElement} */ (document.getElementById("filter"));
const section = /** @type {HTMLElement} */ (document.getElementById("epochs"));
const counter = /** @type {HTMLElement} */ (document.querySelector("#shown [role=status]"));
const showAll = /** @type {HTMLElement} */ (document.querySelector("#shown button"));
const controls = [.../** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("[name]"))];
const listPrefix = "#epochs?";

const defenders = [.../** @type {NodeListOf<HTMLElement>} */ (section.querySelectorAll("div.defender"))].map((part) => ({
  part,
  epochs: [.../** @type {NodeListOf<HTMLDetailsElement>} */ (part.querySelectorAll(".epoch"))],
}));

/** The filter's settings that are not at their default. */
function settings() {
  return new URLSearchParams(controls.filter((control) => control.value).map((control) => [control.name, control.value]));
}

/**
 * Orders epochs by a data attribute, downwards after a minus sign. Those without it come last.
 * @param {string} sort
 * @returns {(a: HTMLElement, b: HTMLElement) => number}
 */
function by(sort) {
  const key = sort.replace("-", "");
  return (a, b) => {
    const [x, y] = [a.dataset[key], b.dataset[key]];
    if (x === undefined || y === undefined) return Number(x === undefined) - Number(y === undefined);
    return (key === "scenario" ? x.localeCompare(y) : Number(x) - Number(y)) * (key === sort ? 1 : -1);
  };
}

let sortedBy = "order";

function applyFilter() {
  const { find = "", defender, run, show, sort = "order" } = Object.fromEntries(settings());
  const words = find.toLowerCase().split(/\s+/);
  for (const { part, epochs } of defenders) {
    for (const epoch of epochs) {
      const text = epoch.firstElementChild?.textContent?.toLowerCase() ?? "";
      epoch.hidden = !(
        (!defender || part.id === defender) &&
        (!run || epoch.dataset.run === run) &&
        (!show || epoch.dataset.topics?.split(" ").includes(show)) &&
        words.every((word) => text.includes(word))
      );
    }
    part.hidden = epochs.every((epoch) => epoch.hidden);
    if (sort !== sortedBy) part.querySelector(".epochs")?.append(...epochs.toSorted(by(sort)));
  }
  sortedBy = sort;
  const all = defenders.flatMap(({ epochs }) => epochs);
  const shown = all.filter((epoch) => !epoch.hidden).length;
  counter.textContent = `Showing ${shown} of ${all.length}.`;
  showAll.hidden = settings().size === 0;
}

/** @param {URLSearchParams} wanted */
function setFilter(wanted) {
  for (const control of controls) {
    const value = wanted.get(control.name) ?? "";
    control.value = value;
    // A link from another report may name what this one lacks. It must then list nothing, and not everything.
    if (control instanceof HTMLSelectElement && control.value !== value) control.add(new Option(`${value} (not in this report)`, value, false, true));
  }
  applyFilter();
}

/** @type {WeakMap<HTMLElement, Promise<void>>} */
const unpacking = new WeakMap();

/**
 * Replaces the gist of an epoch with all of it, which is HTML that labctl wrote and escaped.
 * @param {HTMLElement} detail
 */
async function inflate(detail) {
  const base64 = (detail.dataset.packed ?? "").replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  detail.innerHTML = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  delete detail.dataset.packed;
}

/** @param {HTMLElement | null} detail */
function unpack(detail) {
  if (detail?.dataset.packed && !unpacking.has(detail)) unpacking.set(detail, inflate(detail));
  return detail && unpacking.get(detail);
}

/** Shows what the address names: a list of epochs, a defender, an epoch, or a record or turn as RUN~EPOCH~N. */
async function follow() {
  const { hash } = location;
  if (hash.startsWith(listPrefix)) {
    setFilter(new URLSearchParams(hash.slice(listPrefix.length)));
    section.scrollIntoView();
    section.focus({ preventScroll: true });
    return;
  }
  const id = hash.slice(1).replaceAll(/%7e/gi, "~");
  if (!id.includes("~")) return;
  const holder = document.getElementById(id.split("~", 2).join("~"));
  if (holder?.closest("[hidden]")) setFilter(new URLSearchParams());
  await unpack(holder);
  if (location.hash !== hash) return;
  const target = document.getElementById(id) ?? holder;
  if (!target) {
    counter.textContent = `This report does not hold ${id}.`;
    section.scrollIntoView();
    return;
  }
  for (let fold = target.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
  // The browser looked for the target before it was unpacked.
  if (target.id === id && !target.matches(":target")) location.replace(`#${id}`);
  target.scrollIntoView();
}

function filterChanged() {
  applyFilter();
  history.replaceState(null, "", listPrefix + settings());
}

for (const link of /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll("a[data-show]"))) {
  const wanted = Object.entries({ defender: link.hash.slice(1), show: link.dataset.show ?? "", sort: link.dataset.sort ?? "" });
  link.href = listPrefix + new URLSearchParams(wanted.filter(([, value]) => value));
}
// A link to the address that the page has already raises no hashchange.
document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) void follow();
});
section.addEventListener("toggle", ({ target }) => {
  if (target instanceof HTMLDetailsElement && target.open) void unpack(target.querySelector(".detail"));
}, true);
form.addEventListener("input", filterChanged);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => {
  event.preventDefault();
  setFilter(new URLSearchParams());
  filterChanged();
  section.focus({ preventScroll: true });
});
addEventListener("hashchange", follow);
form.hidden = false;
applyFilter();
void follow();
