// The panel that describes the selected launch and operation.

/** Lists of links stop at this length. */
const MOST_LINKS = 24;

/** `openListing` takes a listing and a line. */
function showDetails(panel, openListing) {
  const top = html("div", { class: "operation" });
  const rest = html("div", { class: "site" });
  const mark = marker("chosen");
  let shown;
  refill(panel, top, rest);
  return () => {
    const { site, operation } = selection;
    const focused = panel.contains(document.activeElement) ? document.activeElement : null;
    top.hidden = operation === null;
    refill(top, operation !== null && describeOperation(operation, openListing));
    if (site !== shown) refill(rest, site !== null && describeSite(site, openListing));
    shown = site;
    mark([...rest.querySelectorAll(`[data-operation="${operation}"]`)]);
    // The button that led here may be gone.
    if (focused && !focused.isConnected) {
      (panel.querySelector(`[data-step="${focused.dataset.step}"]`) ?? panel.querySelector("h2")).focus();
    }
  };
}

function operationChip(number) {
  const operation = operations[number];
  const attributes = {
    class: "key",
    "data-fate": operation.fate,
    "data-operation": number,
    title: [FATES[operation.fate][0], ...operation.types].join(", "),
    onclick: () => selectOperation(number),
  };
  const name = operation.fate === "constant" && /load_const/.test(operation.name) ? "weight" : shortName(operation);
  return html("button", attributes, name, operation.place && html("small", {}, ` ${placeOf(operation)}`));
}

function someOf(items, show) {
  const more = items.length - MOST_LINKS;
  return [items.slice(0, MOST_LINKS).map(show), more > 0 && html("span", { class: "dim" }, `and ${more} more`)];
}

function labelledRow(label, items, show) {
  return items.length > 0 && html("div", { class: "row" }, html("span", { class: "dim" }, label), html("div", { class: "chips" }, someOf(items, show)));
}

function describeOperation(number, openListing) {
  const operation = operations[number];
  const { name, fate, place, origin, listed_at: line, operands, types } = operation;
  const [listing] = report.stages;
  const text = line && linesOf(listing)[line - 1].trim();
  return [
    html(
      "div",
      { class: "heading" },
      html("h2", { tabindex: -1 }, name),
      html("span", { class: "dim" }, place ? `line ${place[0]}, column ${place[1]} ${clipped(origin ?? "", 120)}` : shortType(types[0])),
      line && html("span", { class: "links" }, link("in the IR", () => openListing(listing, line))),
    ),
    html("p", {}, html("span", { class: "key", "data-fate": fate }, FATES[fate][0]), " ", FATES[fate][1]),
    text && html("pre", { class: "quote" }, coloured(clipped(text, 600), MLIR_TOKENS)),
    labelledRow("Takes", [...new Set(operands)], operationChip),
    labelledRow("Used by", users[number], operationChip),
    homes[number].length > 1 && labelledRow("Launches", homes[number], (site) => link(site + 1, () => select(site, number))),
  ];
}

function describeSite(number, openListing) {
  const site = sites[number];
  const step = (by, text, label) => {
    const to = number + by;
    return html("button", { "data-step": by, "aria-label": label, "aria-disabled": !sites[to], onclick: () => sites[to] && select(to) }, text);
  };
  const heading = html(
    "div",
    { class: "heading" },
    html("h2", { tabindex: -1 }, siteName(site)),
    html("span", { class: "links dim" }, `Launch ${number + 1} of ${sites.length}`, html("span", { class: "choices" }, step(-1, "‹", "Previous launch"), step(1, "›", "Next launch"))),
  );
  if (site.kind === "copy") {
    return [heading, html("p", {}, `The host program copies ${counted(site.bytes, "byte")} from ${site.from} to ${site.to}.`)];
  }

  const kernel = kernels[site.kernel];
  const twins = sites.flatMap((other, own) => (other.kernel === site.kernel && own !== number ? [own] : []));
  const shared = kernel.shared_bytes ? `, ${inBytes(kernel.shared_bytes)} of shared memory` : "";
  const size = (label, value) => [html("small", {}, `${label} `), `${exact(value)}\u2003`];
  const product = ([batches, m, n, k]) => html("span", { class: "product" }, size("M", m), size("N", n), size("K", k), batches > 1 && size("batch", batches));
  const tensor = ({ role, ty, bytes }) => html("span", { class: "tensor", title: counted(bytes, "byte") }, html("small", {}, `${role} `), shortType(ty));
  const tensors = (isWritten) => site.tensors.filter((each) => each.is_written === isWritten);
  const inStage = (listing) => {
    const head = `func @${kernel.name}(`;
    const line = () => linesOf(listing).findIndex((text) => text.replace(" private", "").includes(head)) + 1;
    return link(`${listing.name} IR`, () => openListing(listing, line()));
  };
  const file = report.files[kernel.code.file];
  return [
    heading,
    html("p", { class: "schedule" }, badge(kernel.generator), " ", kernel.schedule),
    costOf(site, kernel),
    html("div", { class: "row sources", "data-generator": kernel.generator }, html("span", { class: "dim" }, "Operations"), html("div", { class: "chips" }, site.operations.length ? site.operations.map(operationChip) : "None: it only fills, copies or rounds a tensor.")),
    labelledRow("Products", site.work.products, product),
    labelledRow("Reads", tensors(false), tensor),
    labelledRow("Writes", tensors(true), tensor),
    labelledRow("Grid", [`${counted(site.workgroups, "workgroup")} of ${counted(kernel.threads, "thread")}${shared}`], String),
    labelledRow("Also at", twins, (other) => link(other + 1, () => select(other))),
    html(
      "div",
      { class: "heading code" },
      html("h3", {}, file.name),
      twins[0] < number && html("span", { class: "dim" }, `written for launch ${twins[0] + 1}`),
      html("span", { class: "links" }, report.stages.slice(-2).map(inStage), link("whole file", () => openListing(file, kernel.code.first))),
    ),
    showListing(file, kernel.code.first, kernel.code.last),
  ];
}

function costOf(site, { seconds }) {
  const [flops, integers] = [flopsOf(site), integersOf(site)];
  const amount = (label, number, words) => [label, words(number), number >= 1000 && exact(number)];
  const rates = () => `${inUnits((flops + integers) / seconds, integers > flops ? "OP" : "FLOP")}/s, ${inBytes(bytesOf(site) / seconds)}/s`;
  return figures([
    (flops > 0 || !integers) && amount("FLOPs", flops, inUnits),
    integers > 0 && amount("Integer ops", integers, inUnits),
    amount("Bytes read", touched(site, false), inBytes),
    amount("Bytes written", touched(site, true), inBytes),
    seconds !== null && [timeLabel, inSeconds(seconds), report.timing.is_simulated ? "says nothing of a GPU" : seconds > 0 && rates()],
  ]);
}
