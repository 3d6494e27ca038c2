// The tabs. A view is made when it is first shown. The address keeps the view and the launch.

const VIEWS = { graph: showGraph, launches: showLaunches, workspace: showWorkspace, stages: showStages, counting: () => ({}) };
const WITH_DETAILS = ["graph", "launches", "workspace"];

const byId = (id) => document.getElementById(id);
const views = {};
let current;

function showView(name) {
  current = name;
  for (const other of Object.keys(VIEWS)) {
    byId(other).hidden = other !== name;
    filled(byId(`tab-${other}`), { "aria-selected": other === name, tabindex: other === name ? 0 : -1 }, []);
  }
  byId("details").hidden = !WITH_DETAILS.includes(name);
  views[name] ??= { ...VIEWS[name](byId(name)), width: byId(name).clientWidth };
  refresh();
  return views[name];
}

function refresh() {
  const view = views[current];
  if (view.width !== byId(current).clientWidth) view.resize?.();
  view.width = byId(current).clientWidth;
  view.update?.();
  later("address", () => history.replaceState(null, "", `#${current}-${(selection.site ?? -1) + 1}`));
}

/** Does some work once it has not been asked for again for a moment. */
const timers = {};
function later(name, work) {
  clearTimeout(timers[name]);
  timers[name] = setTimeout(work, 150);
}

function followAddress() {
  const [name, launch] = location.hash.slice(1).split("-");
  const first = Math.max(0, sites.findIndex((each) => each.kind === "launch"));
  const site = [launch - 1, first].find((number) => sites[number]) ?? null;
  Object.assign(selection, { site, operation: null });
  showView(Object.hasOwn(VIEWS, name) ? name : "graph");
  updateDetails();
}

showSummary(byId("summary"));
const updateDetails = showDetails(byId("details"), (listing, line) => showView("stages").open(listing, line));
Object.keys(VIEWS).forEach((name, position, names) => {
  const go = (to) => {
    showView(names[to]);
    byId(`tab-${names[to]}`).focus();
  };
  filled(byId(`tab-${name}`), { onclick: () => go(position), onkeydown: (event) => onArrow(event, position, names.length, go) }, []);
});
document.addEventListener("chosen", () => {
  const { site, operation } = selection;
  const words = [operation !== null && operations[operation].name, site !== null && `launch ${site + 1}, ${siteName(sites[site])}`];
  byId("status").textContent = words.filter(Boolean).join(" in ");
  updateDetails();
  refresh();
});
addEventListener("resize", () => later("resize", refresh));
addEventListener("hashchange", followAddress);
followAddress();
