// The list of batches, and the one that is open.

import { ask } from "./api.js";
import { bar, byId, html, show, showTable } from "./dom.js";
import { clock, count, duration } from "./format.js";

let status = null; // The driver's last.
let latest = []; // The last answer to "batches".
let listed = [];
let pausedAt = null;
let seen = new Map(); // Batches with their tasks, which stay readable when the driver has gone.

// A job with no checkpoint numbers its batches from 1 at each start, and has a new id each time.
const job = () => status.job_id?.slice(0, 8);
export const addressOf = (id) => `#batch-${id}-${job()}`;
export const linkTo = (id, text = id) => id && html("a", { href: addressOf(id) }, text);

/** @param {Array<Object>} batches */
function showList(batches) {
  listed = batches;
  const notes = (row) => [
    row.failures && `${count(row.failures)} failed`,
    row.slow && "slow",
    row.late_rows && `${count(row.late_rows)} late`,
    row.bad_records + row.bad_rows && `${count(row.bad_records + row.bad_rows)} bad`,
  ];
  showTable("batches", batches, [
    ["Batch", (row) => linkTo(row.batch)],
    ["Time", (row) => clock(row.time_ms) + (row.done ? "" : " (unfinished)")],
    ["Records", (row) => (row.done ? count(row.records) : ""), "number"],
    ["Scheduling", (row) => duration(row.scheduling_ms), "number"],
    ["Processing", (row) => duration(row.processing_ms), "number"],
    ["Tasks", (row) => row.task_count, "number"],
    ["Trouble", (row) => notes(row).filter(Boolean).join(", "), "error"],
  ]);
}

/** Leaves the list as it is while it is paused or aimed at, unless `force` is set. */
async function updateList(force) {
  const inUse = byId("batches").matches(":hover, :focus-within") && listed.length;
  byId("pause").textContent = pausedAt ? "Resume" : "Pause";
  byId("paused").textContent = pausedAt ? `Paused at ${clock(pausedAt)}` : inUse ? "Paused while in use" : "";
  if ((pausedAt || inUse) && !force) return;
  showList(byId("notable").checked ? await ask("batches/notable").catch(() => listed) : latest);
}

byId("pause").onclick = () => {
  pausedAt = pausedAt ? null : Date.now();
  updateList(!pausedAt);
};
byId("notable").onchange = () => {
  byId("older").disabled = byId("notable").checked; // They are all on one page.
  updateList(true);
};
byId("older").onclick = async () => {
  pausedAt ??= Date.now();
  updateList(false);
  const older = await ask(`batches/before/${listed.at(-1)?.batch ?? 0}`).catch(() => listed);
  showList(older);
};

/** Resolves to null if the driver does not have it, and to undefined if it does not answer. */
async function load(id) {
  const key = addressOf(id);
  if (seen.get(key)?.done) return seen.get(key);
  const batch = await ask(`batches/${id}`).catch(() => seen.get(key));
  if (batch) seen = new Map([...seen].slice(-9)).set(key, batch);
  return batch;
}

/** @param {{topic: string, partition: number, from: number, until: number, block: ?string}} input */
const describe = (input) =>
  `${input.topic || "receiver"}/${input.partition} [${input.from}, ${input.until})` +
  (input.block ? ` in ${input.block}` : "");

/** @param {string} title @param {?Object} batch From /api/v1/batches/ID. */
function showBatch(title, batch) {
  byId("batch-title").textContent = title;
  const tasks = [...(batch?.tasks ?? [])].sort((a, b) => b.failures - a.failures);
  const failures = status.failures.filter((failure) => failure.batch === batch?.batch);
  const errors = new Set(failures.map((failure) => failure.error));
  for (const task of tasks) errors.delete(task.error);
  const notes = [
    ...errors,
    batch?.bad_example && `${count(batch.bad_records + batch.bad_rows)} bad: ${batch.bad_example}`,
    batch?.late_example && `${count(batch.late_rows)} late: ${batch.late_example}`,
    batch?.task_count > tasks.length && `Of its ${count(batch.task_count)} tasks, the failed and the slowest are kept.`,
  ];
  show(byId("batch-notes"), ...notes.filter(Boolean).map((note) => html("p", { class: "error" }, note)));
  byId("tasks").hidden = !batch;
  showTable("tasks", tasks, [
    ["Stage", (row) => status.stages[row.stage]?.name],
    ["Input", (row) => row.inputs.map(describe).join("\n")],
    ["Records", (row) => (row.done && row.inputs.length ? count(row.records) : ""), "number"],
    ["Host", (row) => row.host && html("span", { title: row.executor }, row.host)],
    ["Locality", (row) => ({ true: "local", false: "remote" })[row.local]],
    ["Time", (row) => duration(row.time_ms) + (row.done ? "" : " so far"), "number"],
    ["", (row) => bar(row.start_ms / batch.processing_ms, row.time_ms / batch.processing_ms), "bar"],
    ["Errors", (row) => row.error && `${row.failures} × ${row.error}`, "error"],
  ]);
}

/** Shows the batch in the address, or else the latest. With `reveal`, also brings it into view. */
async function updateBatch(reveal) {
  const hash = location.hash;
  const [, chosen, owner = job()] = hash.match(/^#batch-(\d+)(?:-(\w+))?$/) ?? [];
  byId("follow").hidden = !chosen;
  const selecting = !getSelection().isCollapsed && byId("batch").contains(getSelection().anchorNode);
  if (!chosen && selecting && !reveal) return;
  const telling = (batch) => batch.records > 0 || batch.processing_ms > 1000;
  const id = chosen ?? status.verdict_batch ?? (latest.find(telling) ?? latest[0])?.batch;
  const batch = id && owner === job() ? await load(id) : null;
  if (hash !== location.hash) return;
  if (batch) {
    showBatch(`Tasks of batch ${id}, of ${clock(batch.time_ms)}${batch.done ? "" : ", unfinished"}`, batch);
  } else if (!id) {
    showBatch("Tasks");
  } else if (batch === undefined || status.role !== "leader") {
    showBatch(`Batch ${id} cannot be shown: this driver is not running the job`);
  } else {
    showBatch(owner === job() ? `Batch ${id} is not kept` : `Batch ${id} is gone: it was of another run of the job`);
  }
  if (!reveal || !chosen) return;
  byId("batch").focus({ preventScroll: true });
  byId("batch").scrollIntoView();
}

/** Opens a batch, even if it is the one in the address already. */
export function open(address) {
  if (address === location.hash) updateBatch(true);
  location.hash = address;
}

addEventListener("hashchange", () => status && updateBatch(true));
addEventListener("click", (event) => event.target.hash === location.hash && location.hash && updateBatch(true));

export function setStatus(newStatus) {
  status = newStatus;
}

/** @param {Array<Object>} batches From /api/v1/batches. @param {boolean} reveal */
export async function showBatches(batches, reveal) {
  latest = batches;
  if (status.verdict_batch && status.error) await load(status.verdict_batch);
  await updateList(false);
  await updateBatch(reveal);
}
