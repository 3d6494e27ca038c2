// Cuts the graph into bands, one below the other in the order of the host program. A launch is a band,
// and so is each edge of a loop or branch. An operation is a node in every band that it is in.

const REGION_NAMES = { loop: ["test", "body"], branch: ["then", "else"] };
const NO_WORK = new Set(["folded", "removed"]);

/** The fates that each level of detail leaves out. At the last, a launch is one node. */
const LEVELS = {
  All: ["constant"],
  Computed: ["constant", "folded", "removed", "index"],
  Launches: ["constant", "folded", "removed", "index", "host"],
};

/**
 * A band has `nodes`, producers first, and perhaps a `site` or a `label`. A frame goes round the bands
 * of a loop or a branch. A node has its `operation`, its `band`, and the nodes that it is `from` and `to`.
 */
function cutIntoBands(level) {
  const isShown = ({ fate }) => !LEVELS[level].includes(fate);
  const bands = [];
  const frames = [];
  const copies = operations.map(() => []);
  const yields = operations.map(() => []);
  operations.forEach(({ fate, inside }, number) => {
    if (fate === "yield") yields[inside[0]][inside[1]] = number;
  });

  const put = (operation, band) => {
    const node = { operation, band, from: [], to: [] };
    band.nodes.push(node);
    copies[operation].push(node);
  };
  /** `entrance` is where the inputs stand that the band is the first to use. */
  const open = (depth, entrance, members = [], more = {}) => {
    const band = { number: bands.length, depth, nodes: [], ...more };
    band.entrance = entrance ?? band;
    bands.push(band);
    members.filter(Number.isInteger).forEach((operation) => put(operation, band));
    return band;
  };
  const addSteps = (steps, depth, outer) => {
    let entrance = outer;
    for (const step of steps) {
      // Copies prepare the step that follows them.
      if (!outer && sites[bands.at(-1)?.site]?.kind !== "copy") entrance = open(0);
      if (step.kind === "site") {
        const own = sites[step.site].operations?.filter((each) => operations[each].fate !== "control") ?? [];
        const shown = own.filter((each) => isShown(operations[each]));
        // A launch that only moves data keeps its operations.
        open(depth, entrance, shown.length ? shown : own, { site: step.site });
        continue;
      }
      const first = open(depth + 1, entrance, [step.operation], { label: step.kind, isHead: true });
      step.regions.forEach((region, side) => {
        open(depth + 1, entrance, [], { label: REGION_NAMES[step.kind][side] });
        addSteps(region, depth + 1, entrance);
        open(depth + 1, entrance, [yields[step.operation]?.[side]], { isEnd: true });
      });
      frames.push({ depth, first, last: bands.at(-1), kind: step.kind });
    }
  };
  addSteps(report.program, 0, null);
  const end = open(0);

  // Any other operation goes where it is first used, or else where its operands are.
  const wanted = operations.map(() => Infinity);
  for (let number = operations.length - 1; number >= 0; number--) {
    const { fate, operands } = operations[number];
    let band = copies[number][0]?.band ?? (fate === "output" ? end : bands[wanted[number]]);
    if (!band) continue;
    if (!copies[number].length) {
      // What a loop starts from is not in it.
      if (fate === "input" || fate === "variable" || (band.isHead && band.depth === 1)) band = band.entrance;
      if (isShown(operations[number])) put(number, band);
    }
    for (const operand of operands) wanted[operand] = Math.min(wanted[operand], band.number);
  }
  operations.forEach((operation, number) => {
    if (copies[number].length || !isShown(operation)) return;
    const given = operation.operands.map((operand) => copies[operand][0]?.band.number ?? 0);
    put(number, operation.fate === "variable" ? end : bands[greatest(given)]);
  });

  for (const band of bands) band.nodes.sort((a, b) => a.operation - b.operation);
  connect(bands, copies, yields);
  if (level === "Launches") collapse(bands, copies);
  return { bands: bands.filter((band) => band.nodes.length || band.label || band.site !== undefined), frames, copies };
}

function join(from, to) {
  if (from === to || to.from.includes(from)) return;
  from.to.push(to);
  to.from.push(from);
}

/** A concatenation that is written in pieces takes each of them once, as soon as it can. */
function operandsOf(node, copies) {
  const { name, operands } = operations[node.operation];
  const own = copies[node.operation];
  if (!name.endsWith(".concat") || own.length < 2) return operands;
  const after = own[own.indexOf(node) - 1]?.band.number ?? -1;
  const isNew = ({ band }) => after < band.number && band.number <= node.band.number;
  const isRepeated = operands.every((operand) => copies[operand].every(({ band }) => band.number <= own[0].band.number));
  return isRepeated ? operands : operands.filter((operand) => !copies[operand].length || copies[operand].some(isNew));
}

function connect(bands, copies, yields) {
  const isIn = (operation, control) => {
    let inside = operations[operation].inside;
    while (inside && inside[0] !== control) inside = operations[inside[0]].inside;
    return Boolean(inside);
  };
  for (const node of bands.flatMap((band) => band.nodes)) {
    const pending = new Set(operandsOf(node, copies));
    // An operation with no node up to here is looked through.
    for (const operand of pending) {
      const { fate, name, operands } = operations[operand];
      const isBranch = name.endsWith("if");
      const ends = yields[operand].filter((_, side) => isBranch || side === 1);
      const giver = copies[operand].findLast((copy) => copy.band.number <= node.band.number);
      if (fate === "control" && ends.length && !isIn(node.operation, operand)) {
        ends.forEach((each) => pending.add(each));
      } else if (giver) {
        join(giver, node);
      } else if (fate !== "folded" && fate !== "constant") {
        operands.forEach((each) => pending.add(each));
      }
    }
  }
  // An operation that takes several launches hands its work on to itself.
  for (const own of copies) {
    own.slice(1).forEach((node, position) => {
      const earlier = own[position];
      if (earlier.to.length) return;
      for (const from of node.from.filter((each) => earlier.from.includes(each))) {
        from.to = from.to.filter((each) => each !== node);
        node.from = node.from.filter((each) => each !== from);
      }
      earlier.isPart = node.isPart = true;
      join(earlier, node);
    });
  }
}

/** Leaves each launch its last node, which takes the edges of all and `standsFor` their operations. */
function collapse(bands, copies) {
  const isMerged = (band) => band.site !== undefined && band.nodes.length > 0;
  const merged = (node) => (isMerged(node.band) ? node.band.nodes.at(-1) : node);
  const nodes = bands.flatMap((band) => band.nodes);
  const edges = nodes.flatMap((from) => from.to.map((to) => [merged(from), merged(to)]));
  nodes.forEach((node) => Object.assign(node, { from: [], to: [] }));
  edges.forEach(([from, to]) => join(from, to));
  copies.forEach((own, number) => (copies[number] = own.map(merged)));
  for (const band of bands.filter(isMerged)) {
    band.nodes = band.nodes.slice(-1);
    band.nodes[0].standsFor = sites[band.site].operations ?? [];
  }
}
