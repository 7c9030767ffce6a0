// The page is complete without this script. It fits tables to the screen, and adds filtering and sorting.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const rowsOf = (table) => [...table.tBodies[0].rows];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// A table that is wider than its frame becomes a list, in which each cell carries its column's title.
function fitTables() {
  // To measure a table that is folded away, the browser would lay the page out once more for each.
  const tables = all("thead").map((head) => head.parentElement).filter((table) => !table.closest("details:not([open])"));
  tables.forEach((table) => table.classList.remove("stacked"));
  const tooWide = tables.filter((table) => table.offsetWidth > table.parentElement.clientWidth + 1);
  for (const table of tooWide) {
    const titles = all("thead th", table).map((heading) => heading.textContent);
    for (const row of rowsOf(table)) [...row.cells].forEach((cell, place) => (cell.dataset.label = titles[place]));
    table.classList.add("stacked");
  }
}

function addFilter(listing) {
  const [search, input, output] = [".search", "input", "output"].map((part) => listing.querySelector(part));
  const rows = rowsOf(listing.querySelector("table"));
  let texts;
  function filter() {
    // A word must start a word of the row, so that "used" does not find "unused".
    const words = input.value.trim().split(/\s+/).filter(Boolean);
    const patterns = words.map((word) => new RegExp(`(?<!\\p{L}(?=\\p{L}))${word.replace(/[$()*+./?[\\\]^{|}]/g, "\\$&")}`, "iu"));
    texts ??= rows.map(wordsOf);
    rows.forEach((row, place) => (row.hidden = !patterns.every((pattern) => pattern.test(texts[place]))));
    const shown = rows.filter((row) => !row.hidden).length;
    output.value = words.length ? `${shown} of ${rows.length} match “${input.value.trim()}”` : "";
  }
  search.hidden = false;
  input.addEventListener("input", filter);
  // After Back, the browser puts the text into the box again, and sends no event for that.
  addEventListener("pageshow", () => setTimeout(() => input.value && filter()));
}

// The pieces are also searched apart, since one may follow another without a space.
function wordsOf(row) {
  const pieces = [...row.cells].map((cell) => cell.textContent);
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) pieces.push(walker.currentNode.data);
  return pieces.join(" ");
}

function sortKey(cell) {
  const text = cell.querySelector("data")?.value ?? cell.textContent.trim();
  const number = /^[<>+]?(-?\d[\d,.]*(e[-+]?\d+)?)%?$/.exec(text);
  return number ? Number(number[1].replaceAll(",", "")) : text;
}

// Numbers sort from the largest and text from A, and a second click turns that round. Empty cells stay last.
function sortBy(heading) {
  const table = heading.closest("table");
  const keyed = rowsOf(table).map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  const isNumeric = keyed.some(([key]) => typeof key === "number");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
  const isEmpty = (key) => key === "" || (isNumeric && typeof key !== "number");
  const compare = isNumeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  keyed.sort(([a], [b]) => isEmpty(a) - isEmpty(b) || (descending ? compare(b, a) : compare(a, b)));
  all("thead th", table).forEach((other) => (other.ariaSort = null));
  heading.ariaSort = descending ? "descending" : "ascending";
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

function addSorting(table) {
  for (const heading of all("thead th", table)) {
    if (table.querySelector(`td:nth-child(${heading.cellIndex + 1}) svg`)) continue;
    const button = make("button", { type: "button", onclick: () => sortBy(heading) });
    button.append(...heading.childNodes);
    heading.append(button);
  }
}

function openTarget() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target?.scrollIntoView();
}

// A chart of runs is one link, which leads to the run that the pointer or the arrow keys have picked.
let runNames;
const runsOfStretch = ([length, slot, name, ...alike]) => Array.from({ length }, (_, step) => [slot + step, name + step, ...alike]);

function addressOf(chart, report, mapIndex) {
  if (typeof report === "number") return `#reports-${report}`;
  const mapped = mapIndex >= 0 ? `?map_index=${mapIndex}` : "";
  return report && chart.dataset.reports && chart.dataset.reports + encodeURIComponent(report) + mapped;
}

function pickRun(chart, choose) {
  const [statuses, names] = (runNames ??= JSON.parse(document.querySelector("#run-names").dataset.names));
  const runs = (chart.runs ??= JSON.parse(chart.dataset.runs).flatMap(runsOfStretch));
  chart.place = Math.max(0, Math.min(runs.length - 1, choose(runs, chart.place ?? runs.length - 1)));
  const [slot, name, status, findings, mapIndex] = runs[chart.place];
  const [minutes, report] = names[name];
  const time = `${new Date(minutes * 60_000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  const address = addressOf(chart, report, mapIndex);
  address ? chart.setAttribute("href", address) : chart.removeAttribute("href");
  chart.querySelector(".picked").setAttribute("x", slot);
  chart.querySelector("small").textContent = `${time}: ${statuses[status]}${findings ? ` (${findings.toLocaleString("en")})` : ""}`;
}

function addPicking(chart) {
  const steps = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };
  const nearest = (event) => (runs) => {
    const drawing = chart.querySelector("svg");
    const box = drawing.getBoundingClientRect();
    const gaps = runs.map(([slot]) => Math.abs(slot + 0.5 - ((event.clientX - box.left) / box.width) * drawing.viewBox.baseVal.width));
    return gaps.indexOf(Math.min(...gaps));
  };
  for (const kind of ["pointermove", "pointerdown"]) chart.firstChild.addEventListener(kind, (event) => pickRun(chart, nearest(event)));
  chart.addEventListener("keydown", (event) => {
    if (!(event.key in steps) || event.altKey || event.metaKey) return;
    event.preventDefault();
    pickRun(chart, (_, place) => place + steps[event.key]);
  });
}

all(".listing:has(> .search)").forEach(addFilter);
// A row whose key is faint continues the one above it, and must stay there.
all("table:has(> thead):has(> tbody > :nth-child(3)):not(:has(th > code.muted))").forEach(addSorting);
all("a.runs").forEach(addPicking);
document.body.classList.add("fitted");
fitTables();
openTarget();

let width = innerWidth;
let isDue = false;
function fitSoon() {
  if (!isDue) requestAnimationFrame(() => ((isDue = false), fitTables()));
  isDue = true;
}
// A phone also resizes when its address bar slides away.
addEventListener("resize", () => width !== (width = innerWidth) && fitSoon());
addEventListener("toggle", (event) => event.target.open && fitSoon(), true);
addEventListener("hashchange", openTarget);

let folded = [];
addEventListener("beforeprint", () => {
  folded = all("details:not([open])").filter((details) => !details.closest("#reports")); // An overview has hundreds.
  folded.forEach((details) => (details.open = true));
  document.body.classList.add("paper");
  fitTables();
});
addEventListener("afterprint", () => {
  folded.forEach((details) => (details.open = false));
  document.body.classList.remove("paper");
  fitTables();
});
