// The workspace over time: how much is live at each launch, and where each tensor lies.

function showWorkspace(panel) {
  const { allocations, workspace_bytes: total } = report;
  if (!allocations.length) {
    refill(panel, html("p", { class: "empty" }, "The program keeps no tensor in a workspace."));
    return {};
  }
  const changes = new Array(sites.length + 1).fill(0);
  for (const { first, last, bytes } of allocations) {
    changes[first] += bytes;
    changes[last + 1] -= bytes;
  }
  let running = 0;
  const live = sites.map((_, number) => (running += changes[number]));
  const peak = greatest(live);

  const charts = html("div");
  const list = html("div");
  const onkeydown = (event) => onArrow(event, selection.site, sites.length, select);
  const totals = figures([
    ["Workspace", inBytes(total), counted(total, "byte")],
    ["Most that is live", inBytes(peak), link(`at launch ${live.indexOf(peak) + 1}`, () => select(live.indexOf(peak)))],
    ["Without reuse", inBytes(sum(allocations.map((each) => each.bytes))), counted(allocations.length, "tensor")],
  ]);
  refill(panel, html("div", { class: "scrolls padded", tabindex: 0, role: "group", "aria-label": "Workspace", onkeydown }, totals, charts, list));

  let cursors = [];
  const redraw = () => {
    const width = Math.max(360, charts.clientWidth);
    const amount = chart("Live bytes", width, 110, total, (x, y) => {
      const steps = live.map((bytes, number) => `V${y(bytes)}H${x(number + 1)}`).join("");
      return svg("path", { class: "area", d: `M${x(0)} ${y(0)}${steps}V${y(0)}` });
    });
    const places = chart("Offset of each tensor, coloured by the launch that writes it", width, 260, total, (x, y) =>
      allocations.map(({ offset, bytes, first, last }) =>
        svg(
          "rect",
          {
            class: "block",
            "data-generator": generatorOf(sites[first]),
            x: x(first),
            y: y(offset + bytes),
            width: x(last + 1) - x(first),
            height: Math.max(1, y(offset) - y(offset + bytes)),
            "stroke-width": Math.min(1, (x(1) - x(0)) / 6),
          },
          svg("title", {}, `${inBytes(bytes)} at ${exact(offset)}, launches ${first + 1} to ${last + 1}`),
        ),
      ),
    );
    cursors = [amount.point, places.point];
    refill(charts, amount.element, places.element);
    update();
  };
  const update = () => {
    const at = selection.site;
    cursors.forEach((point) => point(at));
    if (at === null) return list.replaceChildren();
    // The link goes with the list that it is in.
    const follow = (number) => {
      panel.firstChild.focus();
      select(number);
    };
    const to = (number) => link(`${number + 1} ${siteName(sites[number])}`, () => follow(number));
    const row = ({ offset, bytes, first, last }) =>
      html("tr", {}, [offset, bytes].map((number) => html("td", { class: "number" }, exact(number))), [first, last].map((number) => html("td", { class: "name" }, to(number))));
    const own = allocations.filter(({ first, last }) => first <= at && at <= last).sort((a, b) => b.offset - a.offset);
    const headings = ["Offset", "Bytes", "From", "To"].map((label, position) => html("th", { scope: "col", class: position < 2 ? "number" : null }, label));
    refill(
      list,
      html("h3", {}, `Live at launch ${at + 1}: ${inBytes(live[at])}`),
      own.length > 0 && html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, own.map(row))),
    );
  };
  redraw();
  return { update, resize: redraw };
}

/** Launches go across and bytes go up. `draw` gets both scales. `point` marks a launch. */
function chart(title, width, height, most, draw) {
  const [left, top] = [62, 8];
  const x = (site) => left + ((width - left - 18) * site) / sites.length;
  const y = (bytes) => top + height * (1 - bytes / most);
  const ticks = (step, end) => Array.from({ length: Math.floor(end / step) + 1 }, (_, number) => number * step);
  const level = (bytes) => [
    svg("path", { class: "grid", d: `M${left} ${y(bytes)}H${x(sites.length)}` }),
    svg("text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, inBytes(bytes)),
  ];
  const levels = ticks(2 ** Math.ceil(Math.log2(Math.max(1, (most * 24) / height))), most);
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((step) => x(step) - x(0) >= 36) ?? 1000 * Math.ceil(sites.length / 1e4);
  const label = (number) => svg("text", { x: x(number - 0.5), y: y(0) + 16, "text-anchor": "middle" }, number);
  const cursor = svg("rect", { class: "cursor", y: top - 4, height: height + 8, width: Math.max(2, x(1) - x(0)) });
  const onclick = (event) => {
    const site = Math.floor((event.clientX - picture.getBoundingClientRect().left - left) / (x(1) - x(0)));
    if (site >= 0 && site < sites.length) select(site);
  };
  const picture = svg(
    "svg",
    { class: "chart", width, height: top + height + 24, role: "img", "aria-label": title, onclick },
    levels.map(level),
    ticks(every, sites.length).slice(1).map(label),
    draw(x, y),
    cursor,
  );
  const point = (site) => filled(cursor, { x: x(site ?? 0), visibility: site === null ? "hidden" : "visible" }, []);
  return { element: [html("h3", {}, title), picture], point };
}
