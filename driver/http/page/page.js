// Asks the API once a second, and shows what it says.

import { ask } from "./api.js";
import { linkTo, setStatus, showBatches } from "./batches.js";
import { showTimeline } from "./charts.js";
import { bar, byId, html, show, showTable } from "./dom.js";
import { clock, count, duration, size } from "./format.js";
import { showGraph } from "./graph.js";

/** @param {Object} status @param {string} state @param {string} sentence */
function showVerdict(status, state, sentence) {
  document.title = `${status?.program ?? "Weir"}: ${state.replace("_", " ")}`;
  byId("verdict").className = state;
  const link = status && linkTo(status.verdict_batch, `Open batch ${status.verdict_batch}`);
  show(byId("verdict"), sentence, ...(link ? [" ", link] : []));
}

/** @param {Object} status @param {boolean} current Whether the driver has just said it. */
function showFigures(status, current) {
  const now = (name) => count(current ? status[name] : null);
  const troubles = ["bad_records", "bad_rows", "late_rows", "lost_offsets"].filter((name) => status[name]);
  const totals = ["batches", "records", ...troubles].map((name) => [name.replace("_", " "), status[name]]);
  const ofLeader = [
    ["arriving a second", now("arrival_rate")],
    ["processed a second", now("rate")],
    ["executors", count(current ? status.executors.length : null)],
    ["executors needed", now("executors_needed")],
    ...[...totals, ...Object.entries(status.counters)].map(([name, n]) => [name, count(n)]),
  ];
  const figure = ([name, text]) => html("div", {}, html("dt", {}, name), html("dd", {}, text));
  show(byId("totals"), ...[["lag", now("lag")], ...(status.role === "leader" ? ofLeader : [])].map(figure));
}

/** @param {Object} status */
function showEventTime({ watermark_ms: watermark, watermark_held_by: holder, time_ms: now }) {
  byId("watermark").parentElement.hidden = !holder;
  const distance = `${duration(Math.abs(now - watermark))} ${watermark > now ? "ahead of" : "behind"} the clock`;
  const where = watermark === null ? "There is no watermark yet" : `The watermark is at ${clock(watermark)}, ${distance}`;
  show(byId("watermark"), `${where}. `, `It is held by ${holder}.`);
}

/** @param {Object} status From /api/v1/status. */
function showStatus(status) {
  setStatus(status);
  byId("program").textContent = status.program;
  byId("about").textContent = `${status.role}, a batch every ${duration(status.interval_ms).replace(".0", "")}`;
  showVerdict(status, status.state, status.verdict);
  showFigures(status, true);
  showEventTime(status);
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
    ["Error", (row) => row.error, "error"],
  ]);
  showTable("failures", status.failures, [
    ["Time", (row) => clock(row.time_ms)],
    ["Batch", (row) => linkTo(row.batch)],
    ["Executor", (row) => row.executor],
    ["Times", (row) => count(row.count), "number"],
    ["Error", (row) => row.error, "error"],
  ]);
  showTable("left_out", status.left_out, [
    ["Time", (row) => clock(row.time_ms)],
    ["Batch", (row) => linkTo(row.batch)],
    ["Left out", (row) => `${count(row.count)} ${row.kind}`, "number"],
    ["Example", (row) => row.example, "error"],
  ]);
  for (const id of ["receivers", "failures", "left_out"]) byId(id).parentElement.hidden = !status[id].length;
}

/** @param {Array<Object>} partitions From /api/v1/partitions. */
function showPartitions(partitions) {
  const most = partitions.reduce((lag, row) => Math.max(lag, row.lag), 0);
  partitions.sort((a, b) => (b.lag ?? most + 1) - (a.lag ?? most + 1));
  const timed = partitions.some((row) => row.event_time_ms !== null);
  showTable("partitions", partitions, [
    ["Topic", (row) => row.topic],
    ["Partition", (row) => row.partition, "number"],
    ["Leader", (row) => row.leader ?? "none"],
    ["Position", (row) => count(row.position), "number"],
    ["Lag", (row) => count(row.lag), "number"],
    ...(timed ? [["Event time", (row) => (row.event_time_ms === null ? "none" : clock(row.event_time_ms))]] : []),
    ["", (row) => (row.lag ? bar(0, row.lag / most) : ""), "bar"],
  ]);
}

let last = null; // The driver's last status, and when it came by this browser's clock.

function showSilence() {
  if (!last) return showVerdict(null, "gone", "The driver does not answer.");
  const { status, time } = last;
  const failure = status.failures[0];
  const words =
    status.state === "stalled" || !failure
      ? `It last said: ${status.verdict}`
      : `Its last error, at ${clock(failure.time_ms)}: ${failure.error}.`;
  const since = `${clock(time)}, ${duration(Date.now() - time)} ago`;
  showVerdict(status, "gone", `The driver does not answer. All below is from ${since}. ${words}`);
  showFigures(status, false);
}

async function refresh() {
  const answers = await Promise.allSettled(["status", "timeline", "partitions", "batches"].map(ask));
  const [status, timeline, partitions, batches] = answers.map((answer) => answer.value);
  if (!status) return showSilence();
  const first = !last;
  last = { status, time: Date.now() };
  showStatus(status);
  if (!timeline || !partitions || !batches) return; // It has just gone.
  showTimeline(timeline, status.interval_ms);
  showPartitions(partitions);
  await showBatches(batches, first);
}

(function poll() {
  refresh().finally(() => setTimeout(poll, 1000));
})();
