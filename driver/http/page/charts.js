// The four charts of the timeline.

import { addressOf, open } from "./batches.js";
import { byId } from "./dom.js";
import { clock } from "./format.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const color = (name) => () => getComputedStyle(document.body).getPropertyValue(name);

let points = [];

/** A click opens a point's batch, and so do the arrow keys and Enter. */
function leadToBatches(chart) {
  const openPoint = () => {
    const batch = points[chart.cursor.idx]?.batch;
    if (batch) open(addressOf(batch));
  };
  chart.over.tabIndex = 0;
  chart.over.role = "application";
  chart.over.ariaLabel = `${chart.root.closest("section").firstChild.textContent}. Arrow keys choose a point, and Enter opens its batch.`;
  chart.over.onclick = openPoint;
  chart.over.onblur = () => chart.setCursor({ left: -10, top: -10 });
  chart.over.onkeydown = (event) => {
    if (event.key === "Enter") openPoint();
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const point = points[(chart.cursor.idx ?? points.length) + step];
    if (point) chart.setCursor({ left: Math.max(0, chart.valToPos(point.time_ms / 1000, "x")), top: 0 });
  };
}

/** @param {string} limit The label of a dashed line. @param {string} second That of a green one. */
function makeChart(id, label, limit, second) {
  const line = (name, stroke, more) => ({
    label: name,
    stroke: color(stroke),
    width: 1.5,
    points: { show: false },
    value: (chart, value, series, index) => {
      const shown = index === null ? chart.data[series].at(-1) : value;
      return shown == null ? "–" : compact.format(shown);
    },
    ...more,
  });
  const axis = { stroke: color("--faint"), grid: { stroke: color("--line"), width: 1 }, ticks: { show: false } };
  const time = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const moment = (point) => (point ? clock(point.time_ms) + (point.batch ? `, batch ${point.batch}` : "") : "–");
  const series = [{ label: "at", value: (chart, value, _, index) => moment(points.at(index ?? -1)) }];
  series.push(line(label, "--blue", { fill: "#1f6feb22" }));
  if (limit) series.push(line(limit, "--amber", { dash: [5, 4] }));
  if (second) series.push(line(second, "--green"));
  // An idle job's rate limit can be so high that it would flatten the rate.
  const top = (chart, most) =>
    id === "rate" ? Math.min(most, 4 * Math.max(...chart.data[1], ...chart.data[3]) || most) : most;
  const size = () => ({ width: byId(id).clientWidth, height: 160 });
  const options = {
    ...size(),
    series,
    cursor: { y: false, drag: { x: false }, sync: { key: "timeline" } },
    scales: { y: { range: (chart, _, most) => [0, 1.1 * top(chart, most) || 1] } },
    axes: [
      { ...axis, size: 24, space: 80, values: (_, ticks) => ticks.map(time) },
      { ...axis, size: 44, values: (_, ticks) => ticks.map(compact.format) },
    ],
  };
  const chart = new uPlot(options, series.map(() => []), byId(id));
  addEventListener("resize", () => chart.setSize(size()));
  leadToBatches(chart);
  return chart;
}

const rate = makeChart("rate", "processed", "limit", "arriving");
const processing = makeChart("processing", "longest", "interval");
const scheduling = makeChart("scheduling", "longest");
const lag = makeChart("lag", "all partitions");

/** @param {Array<Object>} timeline From /api/v1/timeline. @param {number} intervalMs */
export function showTimeline(timeline, intervalMs) {
  points = timeline;
  const times = points.map((point) => point.time_ms / 1000);
  const column = (name) => points.map((point) => point[name]);
  rate.setData([times, column("rate"), column("rate_limit"), column("arrival_rate")]);
  processing.setData([times, column("processing_ms"), points.map(() => intervalMs)]);
  scheduling.setData([times, column("scheduling_ms")]);
  lag.setData([times, column("lag")]);
}
