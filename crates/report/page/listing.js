// Shows code. All its text is in the page, so the browser's own search finds it, but a chunk is laid
// out and coloured only when it comes into view.

const CHUNK_LINES = 120;

const MLIR_TOKENS =
  /(?<comment>\/\/.*)|(?<keyword>"?\b[a-z_]+\.[a-z_][\w.]*"?)|(?<string>"[^"\n]*"|@[\w.$]+)|(?<name>[%^#][\w#.$-]+)|(?<type>\b(?:tensor|memref|vector)<[^>\n]*>+|\b(?:index|u?i\d+|b?f\d+)\b)|(?<number>\b\d[\w.]*)/g;
const PTX_TOKENS =
  /(?<comment>\/\/.*)|(?<type>(?<![\w%])\.\w+)|(?<name>%[\w.]+)|(?<string>\$\w+)|(?<keyword>\b[a-z]\w*\.[\w.:]+|\b(?:bra|ret)\b)|(?<number>\b\d\w*)/g;
const SOURCE_TOKENS =
  /(?<comment>\/\/.*)|(?<string>"[^"\n]*"|^\s*#.*|@\w+|\bspv\.[\w.]+)|(?<keyword>\b(?:break|const|constexpr|continue|device|else|fn|for|func|if|kernel|KERNEL|let|loop|return|static|struct|template|threadgroup|typename|using|var|void|while)\b)|(?<type>\b(?:(?:bool|u?char|double|b?float|half|u?int|u?long|u?short|[iub]?vec)\d*|(?:[fisu]|bf)\d+(?:x\d+)?)\b)|(?<number>\b\d[\w.]*)/gm;

function tokensFor(listing) {
  if (report.stages.includes(listing)) return MLIR_TOKENS;
  return listing.name.endsWith(".ptx") ? PTX_TOKENS : SOURCE_TOKENS;
}

function coloured(text, tokens) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(tokens)) {
    const [kind] = Object.entries(match.groups).find(([, found]) => found !== undefined);
    parts.push(text.slice(done, match.index), html("span", { class: `token-${kind}` }, match[0]));
    done = match.index + match[0].length;
  }
  return [parts, text.slice(done)];
}

function linesOf(listing) {
  return (listing.lines ??= listing.text.trimEnd().split("\n"));
}

/** Lines `first` to `last`, in a box that scrolls. Its `reveal` marks a line and goes there. */
function showListing(listing, first = 1, last = linesOf(listing).length) {
  const lines = linesOf(listing).slice(first - 1, last);
  const sheet = html("div", { class: "sheet" });
  const box = html("div", { class: "listing", tabindex: 0, role: "group", "aria-label": listing.name }, sheet);
  const widest = greatest(lines.map((line) => line.length + 4 * (line.split("\t").length - 1)));
  sheet.style.setProperty("--digits", String(last).length);
  sheet.style.setProperty("--columns", widest);

  const colour = ({ target, isIntersecting }) => {
    if (!isIntersecting) return;
    watcher.unobserve(target);
    refill(target.lastChild, coloured(target.lastChild.textContent, tokensFor(listing)));
  };
  const watcher = new IntersectionObserver((entries) => entries.forEach(colour), { root: box, rootMargin: "400px" });
  for (let start = 0; start < lines.length; start += CHUNK_LINES) {
    const own = lines.slice(start, start + CHUNK_LINES);
    const numbers = own.map((_, offset) => first + start + offset).join("\n");
    const chunk = html("div", { class: "chunk", "data-numbers": numbers }, html("pre", {}, own.join("\n")));
    chunk.style.setProperty("--lines", own.length);
    watcher.observe(sheet.appendChild(chunk));
  }

  box.reveal = (line) => {
    const mark = sheet.querySelector(".mark") ?? sheet.appendChild(html("div", { class: "mark" }));
    mark.style.setProperty("--line", line - first);
    box.scrollTo(0, mark.offsetTop - 3 * mark.offsetHeight);
  };
  return box;
}
