// This script keeps a page that Airflow serves true to its task. Airflow itself never reloads a plugin's frame.
const task = document.querySelector("#task");
// The frame is the task's tab, or else the overview's, in which this page was reached by a link.
const isInTab = Boolean(window.frameElement?.src.includes("/dbt-audit/report/"));

function leave(go) {
  document.body.hidden = true;
  go();
}

// The browser's Back may move the frame alone, and leave Airflow's header on another run.
function followFrame() {
  const wanted = window.frameElement?.src;
  const named = (address) => decodeURIComponent(address.split("#")[0]);
  if (!isInTab || named(wanted) === named(location.href)) return false;
  leave(() => location.replace(wanted));
  return true;
}

async function refresh() {
  if (document.hidden || followFrame()) return;
  const asking = fetch(location.href, { method: "HEAD", redirect: "manual", signal: AbortSignal.timeout(30000) });
  const answer = await asking.catch(() => null);
  const unreachable = !answer || answer.status >= 500;
  task.querySelector("#unreachable").hidden = !unreachable;
  if (!unreachable && answer.headers.get("X-Report-Version") !== task.dataset.version) leave(() => location.reload());
}

async function keepRefreshing() {
  await refresh();
  if (!document.body.hidden) setTimeout(keepRefreshing, 3000);
}

// In a frame, Airflow's own pages are already around this one.
if (window.frameElement) task.querySelector("a").removeAttribute("href");
task.querySelector("#overview").hidden = isInTab;
addEventListener("pageshow", (event) => event.persisted && leave(() => location.reload()));
document.addEventListener("visibilitychange", refresh);
if (!followFrame()) setTimeout(keepRefreshing, 3000);
