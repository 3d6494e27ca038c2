// The head of the page: what was compiled, and the totals.

function showSummary(header) {
  const { timing } = report;
  const having = (...fates) => operations.filter(({ fate }) => fates.includes(fate)).length;
  const copies = sites.filter((site) => site.kind === "copy").length;
  const total = (value) => sum(sites.map((site) => value(site) ?? 0));
  const signature = (fate) => {
    const types = operations.filter((each) => each.fate === fate).map((each) => shortType(each.types[0]));
    return clipped(types.join(", "), 60) || "nothing";
  };
  const dimension = ({ input, axis, size }) => `dimension ${axis} of input ${input} is ${exact(size)}`;
  const remarks = [
    report.dimensions.length > 0 && `Figures hold where ${report.dimensions.map(dimension).join(" and ")}. Choose other sizes with --at.`,
    report.program.some((step) => step.kind !== "site") && "Totals count a loop's body once, and both sides of a branch.",
    timing &&
      `Each kernel was timed alone on ${timing.device}, ${timing.runs > 1 ? `as the median of ${exact(timing.runs)} runs` : "once"}.` +
        (timing.is_simulated ? " These are times on the CPU, which say nothing of a GPU." : ""),
    ...report.notes,
  ].filter(Boolean);

  document.title = `@${report.entry} in ${report.file} · tosac report`;
  refill(
    header,
    html(
      "div",
      { class: "title" },
      html("p", { class: "dim" }, `tosac ${report.version} report`),
      html("h1", {}, report.file, " ", html("span", {}, `@${report.entry}`)),
      html("p", {}, [`${report.target} · ${report.arch}`, ...report.flags].map((text) => html("span", { class: "tag" }, text)), html("span", { class: "dim" }, `${signature("input")} → ${signature("output")}`)),
    ),
    figures([
      ["Operations", exact(operations.length - having("input", "output", "constant", "yield")), `${exact(having("computed"))} computed`],
      ["Launches", exact(sites.length), counted(kernels.length, "kernel") + (copies ? `, ${counted(copies, "copy", "copies")}` : "")],
      showsFlops && ["FLOPs", inUnits(total(flopsOf)), "in all launches"],
      showsIntegers && ["Integer ops", inUnits(total(integersOf)), "in all launches"],
      ["Bytes", inBytes(total(bytesOf)), "read and written"],
      ["Weights", inBytes(report.weight_bytes), "after folding"],
      ["Workspace", inBytes(report.workspace_bytes), counted(report.allocations.length, "tensor")],
      timing && [timeLabel, inSeconds(total(secondsOf)), "sum of kernels"],
    ]),
    remarks.length > 0 && html("ul", { class: "remarks" }, remarks.map((text) => html("li", {}, text))),
  );
}
