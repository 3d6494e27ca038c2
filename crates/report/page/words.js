// How numbers, operations and sites are put.

const FATES = {
  input: ["input", "An argument of the program."],
  output: ["output", "A result of the program."],
  constant: ["constant", "Known at compile time."],
  variable: ["variable", "Memory that lasts from one call to the next."],
  control: ["control flow", "The host program runs it."],
  yield: ["control flow", "The end of a region."],
  computed: ["computed", "A kernel computes it."],
  index: ["index arithmetic", "It only changes where a kernel loads or stores."],
  folded: ["folded", "Worked out at compile time."],
  host: ["on the host", "A size, a counter or a condition that needs no kernel."],
  removed: ["removed", "It repeats another operation, changes nothing, or is not needed."],
};

const exact = (number) => number.toLocaleString("en-US");
const counted = (number, one, many = `${one}s`) => `${exact(number)} ${number === 1 ? one : many}`;
const rounded = (number) => String(number < 999.5 ? +number.toPrecision(3) : Math.round(number));

function scaled(number, base, units) {
  let power = 0;
  while (number >= base - 0.5 && power < units.length - 1) [number, power] = [number / base, power + 1];
  return `${rounded(number)} ${units[power]}`.trim();
}

const inBytes = (number) => scaled(number, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const inSeconds = (number) => scaled(number * 1e6, 1000, ["µs", "ms", "s"]);
const inUnits = (number, unit = "") =>
  scaled(number, 1000, ["", "k", "M", "G", "T", "P"].map((prefix) => prefix + unit));

const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const shortName = ({ name, body }) =>
  name.replace(/^(tosa|linalg)\./, "") + (body.length ? `(${clipped(body.map((each) => each.split(".").pop()).join(" "), 15)})` : "");
const placeOf = (operation) => operation.place?.join(":") ?? "";

/** `tensor<2x3xf32>` gives "2×3" and "f32". */
function typeParts(type = "") {
  const [, sizes = "", element = ""] = type.match(/^tensor<((?:[\d?]+x)*)([^,>]*)/) ?? [];
  return [sizes.slice(0, -1).replaceAll("x", "×"), element];
}

const shortType = (type) => typeParts(type).join(" ").trim() || type;

const siteName = (site) => (site.kind === "copy" ? "copy" : kernels[site.kernel].name);
const generatorOf = (site) => (site.kind === "copy" ? "copy" : kernels[site.kernel].generator);
const flopsOf = (site) => site.work?.flops ?? 0;
const integersOf = (site) => site.work?.integer_operations ?? 0;
const secondsOf = (site) => kernels[site.kernel]?.seconds ?? null;
const bytesOf = (site) => touched(site, false) + touched(site, true);

function touched(site, isWritten) {
  const own = site.tensors?.filter((tensor) => tensor.is_written === isWritten);
  return own ? sum(own.map((tensor) => tensor.bytes)) : site.bytes;
}

/** A quantized model's work is mostly on integers. */
const showsIntegers = 100 * sum(sites.map(integersOf)) > sum(sites.map(flopsOf));
const showsFlops = !showsIntegers || sites.some(flopsOf);
const timeLabel = report.timing?.is_simulated ? "CPU time" : "Time";

function badge(generator) {
  return html("span", { class: "badge", "data-generator": generator }, generator);
}

/** A list of figures, each a label, a value and perhaps a remark. */
function figures(rows) {
  const figure = ([label, value, remark]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value), remark && html("dd", { class: "remark" }, remark));
  return html("dl", { class: "figures" }, rows.filter(Boolean).map(figure));
}
