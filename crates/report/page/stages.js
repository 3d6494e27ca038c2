// The IR after each stage, and the files of code.

const STAGE_NOTES = {
  tosa: "One checked function, with calls inlined",
  linalg: "A linalg.generic or a few for each operation",
  fused: "A function for each kernel",
  gpu: "The kernels as they are scheduled, and the host function",
};

function showStages(panel) {
  const listings = [...report.stages, ...report.files];
  const note = html("span", { class: "dim" });
  const holder = html("div", { class: "holder" });
  const button = (text, choose) => html("button", { onclick: () => open(choose()) }, text);
  const buttons = report.stages.map((listing) => button(listing.name, () => listing));
  const names = report.files.map((file) => html("option", {}, file.name));
  const chosenFile = () => report.files[files.selectedIndex];
  const files = html("select", { "aria-label": "File of code", onchange: () => open(chosenFile()) }, names);
  if (names.length) buttons.push(button(report.target, chosenFile));

  const open = (listing, line) => {
    const position = listings.indexOf(listing);
    const isFile = position >= report.stages.length;
    buttons.forEach((each, own) => each.setAttribute("aria-pressed", own === Math.min(position, report.stages.length)));
    if (isFile) files.selectedIndex = position - report.stages.length;
    files.hidden = !isFile || names.length < 2;
    const about = isFile ? listing.name : STAGE_NOTES[listing.name];
    note.textContent = `${about} · ${counted(linesOf(listing).length, "line")}`;
    const box = showListing(listing);
    holder.replaceChildren(box);
    if (!line) return;
    box.reveal(line);
    box.focus();
  };
  refill(panel, html("div", { class: "toolbar" }, html("span", { class: "choices" }, buttons), files, note), holder);
  open(listings[0]);
  return { open };
}
