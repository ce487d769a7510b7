// Elements are built from text nodes and never from markup, so any name stays text.

const builder = (create) => (tag, attributes = {}, ...children) => {
  const element = create(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
};

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

export const html = builder((tag) => document.createElement(tag));
export const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
export const byId = (id) => document.getElementById(id);
export const quiet = (...text) => html("span", { class: "quiet" }, text);
export const empty = (text) => html("p", { class: "empty" }, text);
export const badge = (kind, text = kind) => html("span", { class: `badge ${kind}` }, text);

export const table = (headings, rows) =>
  html("table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows));

export const cells = (...contents) => contents.map((content) => html("td", {}, content));

// Changes only what differs, so that focus, selection and a click in progress outlive a refresh.
export function show(parent, ...children) {
  const wanted = present(children);
  wanted.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) old.replaceWith(fresh);
    else if (old instanceof Element) update(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  show(old, ...fresh.childNodes);
}
