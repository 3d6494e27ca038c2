// The table of launches.

function showLaunches(panel) {
  const within = [];
  const note = (steps, where) => {
    for (const step of steps) {
      if (step.kind === "site") within[step.site] = where;
      else step.regions.forEach((region) => note(region, `in a ${step.kind}`));
    }
  };
  note(report.program, null);

  /** A column of numbers, with a bar for each if they add up to something. */
  const measure = (label, value, words, hasBars = true) => {
    const most = greatest(sites.map((site) => value(site) ?? 0));
    const cell = (site) => {
      const [number, element] = [value(site), html("td", { class: hasBars ? "number bar" : "number" })];
      if (number === null) return element;
      element.style.setProperty("--share", most && number / most);
      return filled(element, {}, [words(number)]);
    };
    return { label, value, cell, isNumber: true };
  };
  const intensity = (site) => (site.work && bytesOf(site) ? (flopsOf(site) + integersOf(site)) / bytesOf(site) : null);
  const columns = [
    { label: "#", value: (_, number) => -number, cell: (_, number) => html("td", { class: "number dim" }, number + 1), isNumber: true },
    { label: "Kernel", cell: (site, number) => html("td", { class: "name" }, siteName(site), within[number] && html("small", {}, within[number])) },
    { label: "Generator", cell: (site) => html("td", {}, badge(generatorOf(site))) },
    measure("Operations", (site) => site.operations?.length ?? null, exact, false),
    showsFlops && measure("FLOPs", (site) => site.work?.flops ?? null, inUnits),
    showsIntegers && measure("Integer ops", (site) => site.work?.integer_operations ?? null, inUnits),
    measure("Bytes", bytesOf, inBytes),
    measure("Ops/byte", intensity, (number) => number.toFixed(number < 10 ? 2 : 0), false),
    report.timing && measure(timeLabel, secondsOf, inSeconds),
  ].filter(Boolean);

  const rows = sites.map((site, number) =>
    html("tr", { "data-generator": generatorOf(site), onclick: () => select(number) }, columns.map((column) => column.cell(site, number))),
  );
  const body = html("tbody", {}, rows);
  let order = sites.map((_, number) => number);
  const sortBy = (column, position) => {
    const value = (number) => column.value(sites[number], number) ?? -1;
    order = order.sort((a, b) => value(b) - value(a) || a - b);
    refill(body, order.map((number) => rows[number]));
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[position].setAttribute("aria-sort", position ? "descending" : "ascending");
  };
  const headings = columns.map((column, position) =>
    html(
      "th",
      { scope: "col", class: column.isNumber ? "number" : null, "aria-sort": position ? null : "ascending" },
      column.value ? html("button", { title: "Sort", onclick: () => sortBy(column, position) }, column.label) : column.label,
    ),
  );
  const onkeydown = (event) => onArrow(event, order.indexOf(selection.site), order.length, (to) => select(order[to]));
  const table = html("table", { class: "launches" }, html("thead", {}, html("tr", {}, headings)), body);
  const empty = html("p", { class: "empty" }, "The program launches nothing.");
  refill(panel, html("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": "Launches", onkeydown }, sites.length ? table : empty));

  const mark = marker("chosen");
  const update = () => {
    mark([rows[selection.site]]);
    rows[selection.site]?.scrollIntoView({ block: "nearest" });
  };
  return { update };
}
