// Filters, sorts and shows the rows that the page holds. It computes no statistic, and users' text is only ever
// set as text.
"use strict";

const PAGE_ROWS = 100;
const MOST_COLUMNS = 40; // in the list and the filters; the detail and the export have them all
const MOST_OPTIONS = 200;
const WHY_NO_TRACE = [
  "No trace was kept.",
  "This trace was left out, since the page is full.",
  "The row names a trace that is not in the run.",
];
// Control characters and direction overrides would hide or reorder what a reader sees.
const ACTIVE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

const byId = (id) => document.getElementById(id);
const { sides, size, traced, columns } = JSON.parse(byId("row-data").textContent);
const listed = columns.filter((column) => !["error", "cluster"].includes(column.field)).slice(0, MOST_COLUMNS);
const narrow = matchMedia("(max-width: 52rem)");
const filters = []; // each gives a test of a row, or null while it is not set

let order = Uint32Array.from({ length: size }, (_, row) => row);
let selection = order;
let place = 0; // in the selection, of the row that is being read
let found = { text: "", rows: null }; // the last search
let parsedTraces;

function traces() {
  return (parsedTraces ??= JSON.parse(byId("trace-data").textContent));
}

// Text and elements.

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.map((child) => (typeof child === "string" ? inert(child) : child)));
  return made;
}

function inert(text) {
  return text.replace(ACTIVE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function valueAt(column, row) {
  return column.kind === "choice" ? column.levels[column.values[row]] : column.values[row];
}

function shownValue(tag, column, row) {
  const value = valueAt(column, row);
  if (column.kind === "choice") return element(tag, column.tones[column.values[row]], value);
  if (column.kind === "text" || value === null) return element(tag, "", value ?? "");
  // A list has no room for every digit, but 0.9999999 must not pass for 1.
  const short = Number(value.toPrecision(5));
  return element(tag, "number", String(tag === "td" && !Number.isInteger(short) ? short : value));
}

function titled(name, side, separator = ": ") {
  return side === null || sides.length === 1 ? name : `${sides[side]}${separator}${name}`;
}

// Choosing rows.

function addFilter(column) {
  const title = titled(column.name, column.side);
  const label = element("label", "", element("span", "", title));
  const control = (tag, name, properties) =>
    label.appendChild(Object.assign(element(tag), { ariaLabel: name, ...properties }));
  const { values, levels } = column;
  if (column.kind === "number") {
    const ends = ["from", "to"].map((end) => control("input", `${title} ${end}`, { type: "number", step: "any", placeholder: end }));
    filters.push(() => {
      const [low, high] = ends.map((end) => end.valueAsNumber);
      if (Number.isNaN(low) && Number.isNaN(high)) return null;
      return (row) => values[row] !== null && !(values[row] < low) && !(values[row] > high);
    });
  } else if (levels.length > MOST_OPTIONS) {
    const input = control("input", title, { placeholder: "exactly" });
    filters.push(() => {
      const code = levels.indexOf(input.value);
      return input.value ? (row) => values[row] === code : null;
    });
  } else {
    const select = control("select", title);
    select.append(...["any", ...levels].map((level) => element("option", "", level)));
    filters.push(() => {
      const code = select.selectedIndex - 1;
      return code < 0 ? null : (row) => values[row] === code;
    });
  }
  byId("filters").append(label);
}

function rowsWith(text) {
  if (text === found.text) return found.rows;
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const rows = new Uint8Array(size);
  const mark = (test) => {
    for (let row = 0; row < size; row++) rows[row] ||= test(row);
  };
  for (const { kind, field, values, levels } of columns) {
    if (kind === "text") mark((row) => values[row] !== null && pattern.test(values[row]));
    if (field === "stratum" || field === "pack") {
      const matching = levels.map((level) => pattern.test(level));
      mark((row) => matching[values[row]]);
    }
  }
  const says = (turn) => pattern.test(turn[2]);
  for (const side of traced ? traces() : []) mark((row) => Array.isArray(side[row]) && side[row].some(says));
  found = { text, rows };
  return rows;
}

function select() {
  const text = byId("search").value.trim();
  selection = filters.map((filter) => filter()).reduce((rows, test) => (test ? rows.filter(test) : rows), order);
  if (text) {
    const matches = rowsWith(text);
    selection = selection.filter((row) => matches[row]);
  }
  place = 0;
  showList();
}

function sortBy(column, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of byId("headings").children) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const { compare } = new Intl.Collator("en", { numeric: true });
  let keys = column.values;
  if (column.kind === "choice") {
    const ranks = new Map([...column.levels].sort(compare).map((level, rank) => [level, rank]));
    keys = keys.map((code) => ranks.get(column.levels[code]));
  }
  const apart = column.kind === "text" ? compare : (a, b) => a - b;
  // Missing values go last either way.
  order = order.slice().sort((a, b) => (keys[a] === null) - (keys[b] === null) || sign * apart(keys[a], keys[b]));
  select();
}

// Showing rows.

function addHeading(column) {
  const button = element("button", "", titled(column.name, column.side, "\n"));
  const heading = element("th", column.kind === "number" ? "number" : "", button);
  heading.scope = "col";
  button.addEventListener("click", () => sortBy(column, heading));
  byId("headings").append(heading);
}

function showList() {
  const first = place - (place % PAGE_ROWS);
  const rows = Array.from(selection.subarray(first, first + PAGE_ROWS), (row, at) => {
    const line = element("tr", "", ...listed.map((column) => shownValue("td", column, row)));
    line.addEventListener("click", () => read(first + at));
    return line;
  });
  byId("rows").replaceChildren(...rows);
  const [from, to, chosen, all] = [first + 1, first + rows.length, selection.length, size].map((n) => n.toLocaleString("en"));
  byId("count").textContent = `${chosen} of ${all} rows` + (selection.length > PAGE_ROWS ? `, showing ${from} to ${to}` : "");
  byId("earlier").disabled = first === 0;
  byId("later").disabled = first + PAGE_ROWS >= selection.length;
  byId("export").disabled = selection.length === 0;
  showDetail();
  currentLine()?.scrollIntoView({ block: "nearest" });
}

function currentLine() {
  return byId("rows").children[place % PAGE_ROWS];
}

function moveTo(wanted) {
  const before = Math.floor(place / PAGE_ROWS);
  place = Math.max(0, Math.min(wanted, selection.length - 1));
  if (Math.floor(place / PAGE_ROWS) === before) showDetail();
  else showList();
}

function read(wanted) {
  moveTo(wanted);
  document.body.classList.add("reading");
  if (narrow.matches) byId("detail").focus();
}

function backToList() {
  document.body.classList.remove("reading");
  currentLine()?.focus();
}

function showDetail() {
  for (const line of byId("rows").children) {
    line.ariaCurrent = String(line === currentLine());
    line.tabIndex = line === currentLine() ? 0 : -1;
  }
  const row = selection[place];
  const [item, ...shared] = row === undefined ? [] : columns.filter((column) => column.side === null);
  byId("chosen").textContent = item ? inert(item.values[row]) : "No row matches";
  byId("facts").replaceChildren(pairs(shared, row));
  byId("sides").replaceChildren(...(item ? sides.map((_, side) => sideOf(row, side)) : []));
  byId("detail").scrollTop = 0;
}

function pairs(chosen, row) {
  const stated = chosen.filter((column) => valueAt(column, row) !== null);
  return element("dl", "", ...stated.map((c) => element("div", "", element("dt", "", c.name), shownValue("dd", c, row))));
}

function sideOf(row, side) {
  const own = columns.filter((column) => column.side === side);
  const error = own.find((column) => column.field === "error")?.values[row];
  const trace = traces()[side][row];
  const turns = [...(error ? [["error", "Error", error]] : []), ...(Array.isArray(trace) ? trace : [])];
  return element(
    "article",
    "",
    sides.length > 1 ? element("h3", "", sides[side]) : "",
    pairs(own.filter((column) => column.field !== "error"), row),
    ...turns.map(([kind, label, text]) => {
      const [box, heading] = kind === "other" ? ["details", "summary"] : ["div", "h4"];
      return element(box, `turn ${kind}`, element(heading, "", label), element("p", "", text));
    }),
    Array.isArray(trace) ? "" : element("p", "quiet", WHY_NO_TRACE[trace]),
  );
}

// Exporting the selection.

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet must never run text as a formula, and some start a new cell at a semicolon or a line's end.
  const text = inert(value).replace(/(^|[;\n\r\t])(?= *[=+\-@])/g, "$1'");
  return `"${text.replaceAll('"', '""')}"`;
}

function exportSelection() {
  const kinds = { asked: "prompt", said: "reply", expected: "expected", reason: "reason" };
  const parts = traced ? sides.flatMap((_, side) => Object.keys(kinds).map((kind) => ({ side, kind }))) : [];
  const part = ({ side, kind }, row) => {
    const trace = traces()[side][row];
    if (!Array.isArray(trace)) return trace ? `(${WHY_NO_TRACE[trace]})` : null;
    return trace.filter((turn) => turn[0] === kind).map((turn) => turn[2]).join("\n\n");
  };
  const line = (cells) => `${cells.map(csvCell).join(",")}\r\n`;
  const header = [...columns.map((c) => titled(c.name, c.side)), ...parts.map((p) => titled(kinds[p.kind], p.side))];
  const lines = Array.from(selection, (row) => line([...columns.map((c) => valueAt(c, row)), ...parts.map((p) => part(p, row))]));
  // Excel reads a file as UTF-8 only if it starts with a byte-order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", line(header), ...lines], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "items.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Keys, and starting.

function onKey(event) {
  const { key, target } = event;
  const typing = target.matches("input, select");
  const inRows = target.matches("tbody tr");
  const step = { j: 1, k: -1, ...(inRows && { ArrowDown: 1, ArrowUp: -1 }) }[key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape" || (key === "Enter" && target.matches("input"))) {
    backToList();
  } else if (key === "Enter" && inRows) {
    read(place);
    byId("detail").focus();
  } else if (key === "/" && !typing) {
    backToList();
    byId("search").focus();
  } else if (step && !typing) {
    moveTo(place + step);
    if (!byId("detail").contains(target)) currentLine()?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

listed.forEach(addHeading);
listed.filter((column) => column.kind === "number" || column.levels?.length > 1).forEach(addFilter);
byId("folding").open = !narrow.matches;
byId("controls").addEventListener("input", select);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").addEventListener("reset", () => setTimeout(select)); // the fields are emptied after this event
byId("earlier").addEventListener("click", () => moveTo(place - (place % PAGE_ROWS) - PAGE_ROWS));
byId("later").addEventListener("click", () => moveTo(place - (place % PAGE_ROWS) + PAGE_ROWS));
byId("export").addEventListener("click", exportSelection);
byId("back").addEventListener("click", backToList);
document.addEventListener("keydown", onKey);
showList();
