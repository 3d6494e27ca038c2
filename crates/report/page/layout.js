// Places the nodes of each band in rows, and leads edges past the rows between their ends.

const NODE_HEIGHT = 22;
const ROW_GAP = 16;
const NODE_GAP = 14;
const BAND_GAP = 8;
const LANE_GAP = 7;
const CARD_HEIGHT = 62;
/** An edge across more rows than this is only hinted at, at both ends. */
const LONGEST_EDGE = 90;

/**
 * Nodes must have a `width`. They get `x`, their middle, and `y`, their top, and bands get `top` and
 * `bottom`. Returns the edges, and the room that all takes, which is `width` or more across.
 */
function layOut(bands, width) {
  const rows = [];
  let y = BAND_GAP;
  for (const band of bands) {
    const own = intoRows(band.nodes, width);
    own.forEach((row) => placeRow(row, width));
    const height = Math.max(0, own.length * (NODE_HEIGHT + ROW_GAP) - ROW_GAP);
    const isCard = band.site !== undefined;
    const room = isCard ? Math.max(CARD_HEIGHT, height + 24) : Math.max(14, height + 12);
    [band.top, band.bottom] = [y, y + room];
    own.reverse().forEach((nodes, position) => {
      const top = y + (room - height) / 2 + position * (NODE_HEIGHT + ROW_GAP);
      nodes.forEach((node) => Object.assign(node, { y: top, row: rows.length }));
      rows.push({ top, taken: nodes.map(span) });
    });
    y += room + BAND_GAP * (band.isEnd ? 2 : 1);
  }
  const edges = route(bands.flatMap((band) => band.nodes), rows);
  const right = greatest(rows.flatMap((row) => row.taken.map(([, end]) => end)), width);
  return { edges, width: right, height: y + BAND_GAP };
}

const span = (node) => [node.x - node.width / 2, node.x + node.width / 2];
const isClear = (taken, start, end) => taken.every(([from, to]) => end <= from || to <= start);

/** From the bottom up: each node is as near above its users as there is room. */
function intoRows(nodes, width) {
  const near = (node, others) => others.filter((other) => other.band === node.band);
  for (const node of nodes) {
    // The longest chain of real work is to run straight down the middle.
    const own = NO_WORK.has(operations[node.operation].fate) ? 0.001 : 1;
    const outside = node.from.some((other) => other.band !== node.band) ? 0.5 : 0;
    node.weight = own + greatest(near(node, node.from).map((other) => other.weight), outside);
  }
  const rows = [];
  for (const node of [...nodes].reverse()) {
    node.below = near(node, node.to);
    node.level = greatest(node.below.map((other) => other.level + 1));
    const isFull = (row) => row.length === 3 || sum([...row, node].map((it) => it.width + NODE_GAP)) > width;
    while (rows[node.level] && isFull(rows[node.level])) node.level++;
    (rows[node.level] ??= []).push(node);
  }
  return rows;
}

/** The rows below must be placed. Heavier nodes choose first. */
function placeRow(row, width) {
  const taken = [];
  for (const node of row.sort((a, b) => b.weight - a.weight || a.operation - b.operation)) {
    const half = node.width / 2;
    const leader = node.below.reduce((a, b) => (b.weight > a.weight ? b : a), node.below[0]);
    const wish = Math.max(half, Math.min(width - half, leader?.x ?? width / 2));
    const beside = taken.flatMap(([from, to]) => [to + NODE_GAP + half, from - NODE_GAP - half]);
    // What does no work keeps to the left, out of the way of what does.
    const side = NO_WORK.has(operations[node.operation].fate) ? 0.2 : -0.2;
    const cost = (x) => Math.abs(x - wish) + side * (x - wish) + (x + half > width ? width : 0);
    const fits = (x) => x >= half && isClear(taken, x - half - NODE_GAP + 1, x + half + NODE_GAP - 1);
    node.x = [wish, ...beside].filter(fits).reduce((a, b) => (cost(b) < cost(a) ? b : a));
    taken.push(span(node));
  }
  // What sticks out on the right pushes its neighbours to the left.
  let end = Math.max(width, ...row.map((node) => node.width));
  for (const node of row.sort((a, b) => b.x - a.x)) {
    node.x = Math.min(node.x, end - node.width / 2);
    end = span(node)[0] - NODE_GAP;
  }
}

/** All far users of a node share one straight lane. Short lanes choose first, and so lie innermost. */
function route(nodes, rows) {
  const reach = (node) => greatest(node.to.map((to) => to.row - node.row).filter((far) => far <= LONGEST_EDGE));
  const far = nodes.map((node) => [node, reach(node)]).filter(([, length]) => length > 1);
  for (const [node, length] of far.sort((a, b) => a[1] - b[1])) {
    const between = rows.slice(node.row + 1, node.row + length);
    const isFree = (x) => x > 0 && between.every(({ taken }) => isClear(taken, x - LANE_GAP, x + LANE_GAP));
    for (let away = 0; node.lane === undefined; away += LANE_GAP) {
      node.lane = [node.x - away, node.x + away].find(isFree);
    }
    between.forEach(({ taken }) => taken.push([node.lane, node.lane]));
  }

  // An edge leaves and enters a node on the side that it goes to or comes from.
  const port = (node, towards) => {
    const most = node.width / 2 - 10;
    return node.x + Math.max(-most, Math.min(most, (towards - node.x) * 0.45));
  };
  const bend = (x0, y0, x1, y1) => `C${x0} ${(y0 + y1) / 2} ${x1} ${(y0 + y1) / 2} ${x1} ${y1}`;
  const edge = (from, to) => {
    const [start, length] = [from.y + NODE_HEIGHT, to.row - from.row];
    if (length > LONGEST_EDGE) {
      const [out, into] = [span(from)[1] - 6, span(to)[1] - 6];
      return { from, to, isHint: true, path: `M${out} ${start}l9 12M${into} ${to.y}l9 -12` };
    }
    const [out, into] = [port(from, length > 1 ? from.lane : to.x), port(to, length > 1 ? from.lane : from.x)];
    if (length === 1) return { from, to, path: `M${out} ${start}${bend(out, start, into, to.y)}` };
    const [top, bottom] = [rows[from.row + 1].top, rows[to.row - 1].top + NODE_HEIGHT];
    const path = `M${out} ${start}${bend(out, start, from.lane, top)}V${bottom}${bend(from.lane, bottom, into, to.y)}`;
    return { from, to, path };
  };
  return nodes.flatMap((from) => from.to.map((to) => edge(from, to)));
}
