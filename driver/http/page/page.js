// Asks the API once a second, and shows what it says.

import { showTimeline } from "./charts.js";
import { bar, byId, html, show, showTable } from "./dom.js";
import { showGraph } from "./graph.js";

/** @param {?number} n */
const count = (n) => n?.toLocaleString("en");
/** @param {number} ms */
const duration = (ms) => (ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(1)} s`);
/** @param {number} bytes */
const size = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
/** @param {number} ms */
const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

/** Resolves to null if there is no such thing. @param {string} resource */
async function ask(resource) {
  const response = await fetch(`api/v1/${resource}`, { signal: AbortSignal.timeout(5000) });
  return response.status === 404 ? null : response.json();
}

/** @param {string} state @param {string} sentence */
function showVerdict(state, sentence) {
  byId("verdict").className = state;
  if (byId("verdict").textContent !== sentence) byId("verdict").textContent = sentence;
}

/** @param {Object} status From /api/v1/status. */
function showStatus(status) {
  document.title = `${status.program} · Weir`;
  byId("program").textContent = status.program;
  byId("about").textContent = `${status.role}, a batch every ${duration(status.interval_ms).replace(".0", "")}`;
  showVerdict(status.state, status.verdict);
  const troubles = ["bad_records", "bad_rows", "late_rows", "lost_offsets"].filter((name) => status[name]);
  const totals = ["batches", "records", "lag", ...troubles].map((name) => [name.replace("_", " "), status[name]]);
  const figure = ([name, n]) => html("div", {}, html("dt", {}, name), html("dd", {}, count(n)));
  show(byId("totals"), ...[...totals, ...Object.entries(status.counters)].map(figure));
  showGraph(status.stages);
  const sql = status.stages.filter((stage) => stage.sql.length);
  show(byId("sql"), ...sql.flatMap((stage) => [html("dt", {}, stage.name), html("dd", {}, stage.sql.join("\n"))]));
  byId("sql").parentElement.hidden = !sql.length;
  showTable("executors", status.executors, [
    ["Address", (row) => row.address + (row.leaving ? " (leaving)" : "")],
    ["Host", (row) => row.host],
    ["Slots", (row) => row.slots, "number"],
    ["Blocks", (row) => size(row.block_memory_bytes), "number"],
    ["On disk", (row) => size(row.block_disk_bytes), "number"],
    ["State", (row) => size(row.state_bytes), "number"],
  ]);
  showTable("receivers", status.receivers, [
    ["Input", (row) => row.input],
    ["Number", (row) => row.index],
    ["Executor", (row) => row.executor ?? "not running"],
  ]);
  showTable("failures", status.failures, [
    ["Time", (row) => clock(row.time_ms)],
    ["Executor", (row) => row.executor],
    ["Error", (row) => row.error, "error"],
  ]);
  for (const id of ["receivers", "failures"]) byId(id).parentElement.hidden = !status[id].length;
}

/** @param {Array<Object>} partitions From /api/v1/partitions. */
function showPartitions(partitions) {
  partitions.sort((a, b) => b.lag - a.lag);
  showTable("partitions", partitions, [
    ["Topic", (row) => row.topic],
    ["Partition", (row) => row.partition, "number"],
    ["Leader", (row) => row.leader ?? "none"],
    ["Position", (row) => count(row.position), "number"],
    ["Lag", (row) => (row.end === null ? "unknown" : count(row.lag)), "number"],
    ["", (row) => (row.lag ? bar(0, row.lag / partitions[0].lag) : ""), "bar"],
  ]);
}

/** @param {Array<Object>} batches From /api/v1/batches. */
function showBatches(batches) {
  showTable("batches", batches, [
    ["Batch", (row) => html("a", { href: `#batch-${row.batch}` }, row.batch)],
    ["Time", (row) => clock(row.time_ms) + (row.done ? "" : " (running)")],
    ["Records", (row) => (row.done ? count(row.records) : ""), "number"],
    ["Scheduling", (row) => duration(row.scheduling_ms), "number"],
    ["Processing", (row) => duration(row.processing_ms), "number"],
    ["Tasks", (row) => row.task_count, "number"],
    ["Failures", (row) => row.failures || "", "number error"],
  ]);
}

/** @param {{topic: string, partition: number, from: number, until: number, block: ?string}} input */
const describe = (input) =>
  `${input.topic || "receiver"}/${input.partition} [${input.from}, ${input.until})` +
  (input.block ? ` in ${input.block}` : "");

// The driver forgets old batches, and the one that is being looked at should stay.
let shownBatch = null;

/** @param {Array<Object>} batches @param {Array<Object>} stages */
async function showTasks(batches, stages) {
  const chosen = Number(location.hash.match(/^#batch-(\d+)$/)?.[1]);
  const telling = (batch) => batch.records > 0 || batch.processing_ms > 1000;
  const id = chosen || (batches.find(telling) ?? batches[0])?.batch;
  if (shownBatch?.batch !== id || !shownBatch?.done) shownBatch = id && (await ask(`batches/${id}`));
  byId("follow").hidden = !chosen;
  byId("batch-title").textContent = !id ? "Tasks" : shownBatch ? `Tasks of batch ${id}` : `Batch ${id} is no longer kept`;
  const total = shownBatch?.processing_ms;
  showTable("tasks", shownBatch?.tasks ?? [], [
    ["Stage", (row) => stages[row.stage]?.name],
    ["Input", (row) => row.inputs.map(describe).join("\n")],
    ["Records", (row) => (row.done && row.inputs.length ? count(row.records) : ""), "number"],
    ["Host", (row) => row.host && html("span", { title: row.executor }, row.host)],
    ["Locality", (row) => ({ true: "local", false: "remote" })[row.local]],
    ["Time", (row) => duration(row.time_ms) + (row.done ? "" : " so far"), "number"],
    ["", (row) => bar(row.start_ms / total, row.time_ms / total), "bar"],
    ["Errors", (row) => row.error && `${row.failures} × ${row.error}`, "error"],
  ]);
}

async function refresh() {
  let answers;
  try {
    answers = await Promise.all(["status", "timeline", "partitions", "batches"].map(ask));
  } catch {
    return showVerdict("gone", "The driver does not answer. This is what it last said.");
  }
  const [status, timeline, partitions, batches] = answers;
  showStatus(status);
  showTimeline(timeline, status.interval_ms);
  showPartitions(partitions);
  showBatches(batches);
  await showTasks(batches, status.stages);
}

addEventListener("hashchange", refresh);
(function poll() {
  refresh().finally(() => setTimeout(poll, 1000));
})();
