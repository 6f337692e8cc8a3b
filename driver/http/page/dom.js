// Making elements. Text only ever goes in as text nodes.

export const byId = (id) => document.getElementById(id);

/** @param {Element} node @param {Object<string, string|number>} attributes */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** @param {string} tag @param {...(Node|string|number)} children */
export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {...(Node|string|number)} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves alone what has not changed, or is being selected or pressed. @param {Element} parent */
export function show(parent, ...children) {
  const same =
    children.length === parent.children.length &&
    children.every((child, i) => child.isEqualNode(parent.children[i]));
  const selecting = !getSelection().isCollapsed && parent.contains(getSelection().anchorNode);
  if (!same && !selecting && !parent.querySelector("a:active")) parent.replaceChildren(...children);
}

/** A bar over that part of its cell. @param {number} from @param {number} width */
export function bar(from, width) {
  const node = html("div", {});
  node.style.marginLeft = `${100 * from}%`;
  node.style.width = `${100 * width || 0}%`;
  return node;
}

const MAX_ROWS = 200;

/**
 * @param {string} id
 * @param {Array<Object>} rows
 * @param {Array<[string, function(Object): (Node|string|number|null), string?]>} columns Each is a
 *     title, a row's cell, and a class.
 */
export function showTable(id, rows, columns) {
  const line = (tag, content) =>
    html("tr", {}, ...columns.map((c) => html(tag, { class: c[2] ?? "" }, content(c) ?? "")));
  const lines = rows.slice(0, MAX_ROWS).map((row) => line("td", (column) => column[1](row)));
  const parts = rows.length ? [html("table", {}, line("th", (column) => column[0]), ...lines)] : [];
  if (rows.length === 0 || rows.length > MAX_ROWS) {
    const note = rows.length ? `${rows.length - MAX_ROWS} more are in the JSON.` : "None.";
    parts.push(html("div", { class: "faint" }, note));
  }
  show(byId(id), ...parts);
}
