// The job's stages as boxes, each to the right of those that it reads from.

import { byId, show, svg } from "./dom.js";

const WIDTH = 250;
const GAP = 48;
const LINE = 17;

/** @param {Array<{name: string, operators: string[], parents: number[]}>} stages Parents first. */
export function showGraph(stages) {
  const boxes = [];
  const bottoms = [];
  const shapes = [];
  for (const stage of stages) {
    const column = Math.max(-1, ...stage.parents.map((parent) => boxes[parent].column)) + 1;
    const [x, y] = [1 + column * (WIDTH + GAP), bottoms[column] ?? 1];
    const height = (stage.operators.length + 1) * LINE + 12;
    boxes.push({ column, x, y });
    bottoms[column] = y + height + 12;
    const lines = [stage.name, ...stage.operators].map((text, i) =>
      svg("text", { x: 10, y: (i + 1) * LINE, class: i ? "" : "name" }, svg("title", {}, text), text),
    );
    shapes.push(svg("rect", { x, y, width: WIDTH, height, rx: 5 }));
    shapes.push(svg("svg", { x, y, width: WIDTH - 6, height }, ...lines));
    for (const from of stage.parents.map((parent) => boxes[parent])) {
      const [start, end, bend] = [from.y + 13, y + 13, x - GAP / 2];
      const d = `M${from.x + WIDTH} ${start}H${x - GAP}C${bend} ${start} ${bend} ${end} ${x} ${end}m-7 -4l7 4l-7 4`;
      shapes.unshift(svg("path", { d }));
    }
  }
  const size = { width: bottoms.length * (WIDTH + GAP), height: Math.max(10, ...bottoms) - 10 };
  show(byId("graph"), svg("svg", size, ...shapes));
}
