// The source operations, with a card round those of each launch.

const LABEL_WIDTH = 200;
const FRAME_INSET = 10;
/** Of a character in a node, for fonts whose characters are 0.6 of their size wide, or less. */
const LETTER_WIDTH = 6.65;

function showGraph(panel) {
  const stage = html("div", {
    class: "scrolls",
    tabindex: 0,
    role: "application",
    "aria-label": "The graph. Up and down go through operations, left and right through launches.",
    onkeydown: (event) => {
      const at = drawing.nodes.indexOf(chosenNode() ?? drawing.cards[selection.site]?.band.nodes[0]);
      const before = !chosenNode() && event.key === "ArrowDown" ? 1 : 0;
      if (event.key === "ArrowLeft" || event.key === "ArrowRight") onArrow(event, selection.site, sites.length, select);
      else onArrow(event, at < 0 ? null : at - before, drawing.nodes.length, (to) => selectNode(drawing.nodes[to]));
    },
  });
  let level = "All";
  const choose = (name) => {
    level = name;
    redraw();
  };
  const levels = Object.keys(LEVELS).map((name) => html("button", { onclick: () => choose(name) }, name));
  const [markCard, markNodes, markEdges, markFound] = ["chosen", "chosen", "chosen", "found"].map(marker);
  let drawing;
  // What the mouse chooses is in view already.
  let isClicking = false;
  stage.addEventListener("click", () => (isClicking = true), { capture: true });
  stage.addEventListener("click", () => (isClicking = false));

  const chosenNode = () => {
    const first = drawing.cards[selection.site]?.band.nodes[0];
    const own = first?.standsFor ? [first] : (drawing.copies[selection.operation] ?? []);
    return own.find((node) => node.band.site === selection.site) ?? own[0];
  };
  const update = () => {
    const [node, card] = [chosenNode(), drawing.cards[selection.site]];
    markCard([card?.element]);
    markNodes((drawing.copies[selection.operation] ?? []).map((each) => each.element));
    const edges = drawing.edges.filter(({ from, to }) => from === node || to === node);
    markEdges(edges.map((edge) => drawing.wires.appendChild(edge.element)));
    const room = stage.clientHeight;
    // A card may begin with more folded operations than there is room for.
    const start = drawing.nodes.find(({ band, operation }) => band === card?.band && homes[operation].length);
    const first = Math.max(card?.band.top, (start?.y ?? 0) - room / 4);
    const [top, bottom] = node ? [node.y, node.y + NODE_HEIGHT] : [card && first, card?.band.bottom];
    const isSeen = top > stage.scrollTop && Math.min(bottom, top + room / 2) + 20 < stage.scrollTop + room;
    if (top !== undefined && !isSeen && !isClicking) stage.scrollTop = top - room / 6;
  };
  const redraw = () => {
    drawing = drawGraph(level, stage.clientWidth);
    levels.forEach((button) => button.setAttribute("aria-pressed", button.textContent === level));
    stage.replaceChildren(drawing.picture);
    search();
    update();
  };

  const tally = html("output");
  const query = html("input", {
    type: "search",
    placeholder: "Find name or line",
    "aria-label": "Find an operation or a kernel by name, or a line by number. Enter goes to the next.",
    oninput: () => search(),
    onkeydown: (event) => {
      const found = event.key === "Enter" ? search() : [];
      const at = found.indexOf(chosenNode());
      const next = event.shiftKey ? Math.max(at, 0) - 1 : at + 1;
      if (found.length) selectNode(found.at(next % found.length));
    },
  });
  const search = () => {
    const text = query.value.trim().toLowerCase();
    const fits = ({ name, place }) => (/^\d+$/.test(text) ? place?.[0] === Number(text) : name.includes(text));
    const isHead = (node) => node === node.band.nodes[0] && node.band.site !== undefined;
    // A kernel's name is made of its operations', and is only tried where none of those fits.
    const inKernel = (node) => isHead(node) && /\D/.test(text) && siteName(sites[node.band.site]).includes(text);
    const inSource = (node) => (node.standsFor ?? [node.operation]).some((each) => fits(operations[each]));
    const matches = drawing.nodes.some(inSource) ? inSource : inKernel;
    const found = text ? drawing.nodes.filter(matches) : [];
    markFound(found.map((node) => node.element));
    tally.textContent = text && `${found.length} found`;
    return found;
  };

  const key = (fate) => html("span", { class: "key", "data-fate": fate, title: FATES[fate][1] }, FATES[fate][0]);
  const occurs = (fate) => operations.some((operation) => operation.fate === fate);
  const legend = html("span", { class: "legend" }, ["computed", "index", "host", "folded", "removed"].filter(occurs).map(key));
  const choices = html("span", { class: "choices", role: "group", "aria-label": "What to show" }, levels);
  refill(panel, html("div", { class: "toolbar" }, query, tally, choices, legend), stage);
  redraw();
  return { update, resize: redraw };
}

function selectNode({ operation, band, standsFor }) {
  if (standsFor) select(band.site);
  else select(homes[operation].includes(band.site) ? band.site : null, operation);
}

/** A node's name, and what is said after it. */
function wordsOf({ operation: number, band, standsFor, isPart }) {
  if (standsFor) {
    const written = sites[band.site].tensors?.findLast((tensor) => tensor.is_written);
    return [counted(standsFor.length, "operation"), written ? clipped(`→ ${shortType(written.ty)}`, 26) : ""];
  }
  const operation = operations[number];
  const [sizes, element] = typeParts(operation.types[0]);
  const isTyped = ["input", "output"].includes(operation.fate) || /cast|rescale/.test(operation.name);
  const hasShape = !NO_WORK.has(operation.fate) && operation.fate !== "control";
  const shape = hasShape ? clipped(`${sizes} ${isTyped ? element : ""}`.trim(), 22) : "";
  return [clipped(shortName(operation), 24), isPart ? `part ${homes[number].indexOf(band.site) + 1} of ${homes[number].length}` : shape];
}

function drawGraph(level, room) {
  const { bands, frames, copies } = cutIntoBands(level);
  const nodes = bands.flatMap((band) => band.nodes);
  for (const node of nodes) {
    node.words = wordsOf(node);
    node.width = 2 * Math.round((node.words.join(" ").trim().length * LETTER_WIDTH) / 2) + 18;
  }
  const margin = 16;
  const inset = FRAME_INSET * greatest(bands.map((band) => band.depth));
  const left = margin + inset + LABEL_WIDTH;
  const { edges, width, height } = layOut(bands, Math.max(380, room - left - inset - margin - 24));
  const across = left + width + 8 + inset + margin;
  const box = (depth, top, bottom) => {
    const x = margin + depth * FRAME_INSET;
    return { x, y: top, width: across - 2 * x, height: bottom - top, rx: 8 };
  };

  const cards = [];
  const drawFrame = ({ depth, first, last }) => svg("rect", { class: "frame", ...box(depth, first.top, last.bottom + BAND_GAP) });
  const drawBand = (band) => {
    const place = box(band.depth, band.top, band.bottom);
    if (band.site !== undefined) return (cards[band.site] = { band, element: drawCard(band.site, place) }).element;
    const at = { x: place.x + 4, y: place.y + place.height / 2 + 4 };
    return band.label && svg("text", { class: band.isHead ? "control" : "region", ...at }, band.label);
  };
  for (const edge of edges) {
    edge.isFaint = [edge.from, edge.to].some((end) => !end.standsFor && NO_WORK.has(operations[end.operation].fate));
    edge.element = svg("path", { class: `edge${edge.isHint ? " hint" : ""}${edge.isFaint ? " faint" : ""}`, d: edge.path });
  }
  // Edges share lanes, where the faint ones go underneath.
  edges.sort((a, b) => b.isFaint - a.isFaint);
  const wires = svg("g", {}, edges.map((edge) => edge.element));
  const picture = svg(
    "svg",
    { width: across, height, "aria-hidden": true },
    frames.reverse().map(drawFrame),
    bands.map(drawBand),
    svg("g", { transform: `translate(${left} 0)` }, wires, nodes.map(drawNode)),
  );
  nodes.sort((a, b) => a.y - b.y || a.x - b.x);
  return { picture, wires, nodes, edges, copies, cards };
}

function drawCard(number, place) {
  const site = sites[number];
  const line = (position, name, ...text) => svg("text", { class: name, x: place.x + 14, y: place.y + 20 + 16 * position }, text);
  const work = integersOf(site) > flopsOf(site) ? inUnits(integersOf(site), "OP") : inUnits(flopsOf(site), "FLOP");
  const time = secondsOf(site) !== null && `${inSeconds(secondsOf(site))}${report.timing.is_simulated ? " CPU" : ""}`;
  return svg(
    "g",
    { class: "card", "data-generator": generatorOf(site), onclick: () => select(number) },
    svg("title", {}, siteName(site)),
    svg("rect", place),
    line(0, "name", svg("tspan", {}, `${number + 1} `), clipped(siteName(site), 25 - String(number + 1).length)),
    line(1, "generator", site.kind === "copy" ? `${site.from} → ${site.to}` : generatorOf(site), time && svg("tspan", {}, ` · ${time}`)),
    line(2, "cost", site.kind === "copy" ? inBytes(site.bytes) : `${work} · ${inBytes(bytesOf(site))}`),
  );
}

function drawNode(node) {
  const operation = operations[node.operation];
  const [name, shape] = node.words;
  const site = sites[node.band.site];
  const isRound = ["input", "output", "variable"].includes(operation.fate);
  return (node.element = svg(
    "g",
    { class: "node", "data-fate": node.standsFor ? "computed" : operation.fate, "data-generator": site && generatorOf(site), onclick: () => selectNode(node) },
    svg("rect", { x: span(node)[0], y: node.y, width: node.width, height: NODE_HEIGHT, rx: isRound ? 11 : 5 }),
    svg("text", { x: node.x, y: node.y + 15 }, name, shape && svg("tspan", {}, ` ${shape}`)),
  ));
}
