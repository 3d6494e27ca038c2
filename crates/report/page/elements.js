// The data, the selection, and elements. Names reach the page only as text nodes and attribute values.

const report = JSON.parse(document.getElementById("data").textContent);
const { operations, sites, kernels } = report;

/** For each operation, the sites that it is in, and the operations that use it. */
const homes = operations.map(() => []);
const users = operations.map(() => []);
sites.forEach((site, number) => site.operations?.forEach((each) => homes[each].push(number)));
operations.forEach((operation, number) => {
  for (const operand of new Set(operation.operands)) users[operand].push(number);
});

/** Either may be null. */
const selection = { site: null, operation: null };

function select(site, operation = null) {
  Object.assign(selection, { site, operation });
  document.dispatchEvent(new Event("chosen"));
}

function selectOperation(operation) {
  const own = homes[operation];
  select(own.includes(selection.site) ? selection.site : (own[0] ?? null), operation);
}

/** Where a key leads among `count` things in a row, or null if it is no such key. */
function moved(key, from, count) {
  const steps = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 };
  const to = { Home: 0, End: count - 1 }[key] ?? (from ?? -1) + steps[key];
  return Number.isNaN(to) || !count ? null : Math.max(0, Math.min(count - 1, to));
}

/** A listener that calls `go` with where the key leads. */
function onArrow(event, from, count, go) {
  const to = moved(event.key, from, count);
  if (to === null || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(to);
}

/** Attributes that start with "on" are listeners. Children may be nested, and absent. */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function refill(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

function link(text, onclick) {
  return html("button", { class: "link", onclick }, text);
}

/** Gives a class to these elements, and takes it from those that had it from the last call. */
function marker(name) {
  let marked = [];
  return (elements) => {
    marked.forEach((element) => element.classList.remove(name));
    marked = elements.filter(Boolean);
    marked.forEach((element) => element.classList.add(name));
  };
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** `Math.max(...values)` overflows the stack on long lists. */
function greatest(values, least = 0) {
  return values.reduce((most, value) => Math.max(most, value), least);
}
