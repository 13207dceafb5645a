// Builds and updates the page's elements. Users' names only ever become text nodes.

export const find = (selector) => document.querySelector(selector);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export const muted = (text) => element("span", "muted", text);

// Changes only what differs, so that a selection or a tooltip outlasts a refresh.
function update(old, next) {
  if (old.nodeName !== next.nodeName) {
    old.replaceWith(next);
  } else if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== next.data) old.data = next.data;
  } else if (!old.isEqualNode(next)) {
    old.className = next.className;
    old.title = next.title;
    old.style.width = next.style.width;
    show(old, ...next.childNodes);
  }
}

// Makes these the children. A node with a key updates the old one of that key, wherever that was.
export function show(parent, ...children) {
  const keyOf = (node, index) => node.dataset?.key ?? index;
  const olds = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const keys = new Set(children.map(keyOf));
  olds.forEach((node, key) => keys.has(key) || node.remove());
  children.forEach((next, index) => {
    const old = olds.get(keyOf(next, index));
    const place = parent.childNodes[index] ?? null;
    if (old !== place) parent.insertBefore(old ?? next, place);
    if (old) update(old, next);
  });
}

// The rows are a cut list. A column is its heading, a function from a row to its cell, and perhaps a class.
export function table(id, { shown, total }, keyOf, whenEmpty, columns) {
  const seen = new Map();
  const line = (row) => {
    const node = element("tr", "", ...columns.map(([title, cell, type = ""]) => {
      const data = element("td", type, element("div", "", cell(row)));
      data.dataset.label = title;
      return data;
    }));
    const key = JSON.stringify(keyOf(row));
    seen.set(key, (seen.get(key) ?? 0) + 1);
    node.dataset.key = key + seen.get(key);
    return node;
  };
  const head = element("tr", "head", ...columns.map(([title, , type = ""]) => element("th", type, title)));
  const more = total - shown.length;
  show(find(`#${id} > div`),
    shown.length ? element("table", "", head, ...shown.map(line)) : muted(whenEmpty),
    element("p", "muted", more > 0 ? `and ${more} more, which tutti status --json lists` : ""));
}
