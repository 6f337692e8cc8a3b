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

/** Changes only what differs, so that the rest stays selected, pressed or in focus. */
function patch(parent, children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

/** A link that has the focus keeps it if its row moves. @param {Element} parent */
export function show(parent, ...children) {
  const link = parent.contains(document.activeElement) && document.activeElement.hash;
  patch(parent, children.map((child) => (child instanceof Node ? child : new Text(child))));
  if (!link || document.activeElement.hash === link) return;
  [...parent.querySelectorAll("a")].find((other) => other.hash === link)?.focus({ preventScroll: true });
}

/** A bar over that part of its cell. @param {number} from @param {number} width */
export function bar(from, width) {
  const node = html("div", {});
  node.style.marginLeft = `${100 * from}%`;
  node.style.width = `${100 * width || 0}%`;
  return node;
}

const MAX_ROWS = 250;

/**
 * @param {string} id
 * @param {Array<Object>} rows
 * @param {Array<[string, function(Object): (Node|string|number|null), string?]>} columns Each is a
 *     title, a row's cell, and a class.
 */
export function showTable(id, rows, columns) {
  const cell = (tag, [title, , style = ""], content) =>
    html(tag, { class: style, "data-title": title }, ...(content || content === 0 ? [content] : []));
  const line = (tag, content) => html("tr", {}, ...columns.map((c) => cell(tag, c, content(c))));
  const lines = rows.slice(0, MAX_ROWS).map((row) => line("td", (column) => column[1](row)));
  const parts = rows.length ? [html("table", {}, line("th", (column) => column[0]), ...lines)] : [];
  if (rows.length === 0 || rows.length > MAX_ROWS) {
    const note = rows.length ? `${rows.length - MAX_ROWS} more are in the JSON.` : "None.";
    parts.push(html("div", { class: "faint" }, note));
  }
  show(byId(id), ...parts);
}
