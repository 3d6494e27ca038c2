//! Modules as plain text, as text for a terminal, or as a web page.
//!
//! Each module comes with a name, which is written above it unless it is empty.

use std::collections::HashSet;

use super::{Disassembly, Kind, Link};

const STYLE: &str = "\
:root { color-scheme: light dark; }
h2 { font: bold 1.1em monospace; }
a { color: inherit; text-decoration: none; }
a:hover { text-decoration: underline; }
:target { background: Mark; color: MarkText; }
.comment { color: #808080; }
.keyword { color: #c04fc0; }
.opcode { color: #4a7fe0; }
.enumerant { color: #2a97a5; }
.attribute { color: #449944; }
.number { color: #b8860b; }
.string { color: #cc5555; }
.id { font-weight: bold; }
";

impl Kind {
    /// Its class in a page, and its code on a terminal.
    fn style(self) -> Option<(&'static str, u8)> {
        Some(match self {
            Self::Plain => return None,
            Self::Comment => ("comment", 2),
            Self::Keyword => ("keyword", 35),
            Self::Opcode => ("opcode", 34),
            Self::Enumerant => ("enumerant", 36),
            Self::Attribute => ("attribute", 32),
            Self::Number => ("number", 33),
            Self::Text => ("string", 31),
            Self::Id => ("id", 1),
        })
    }
}

pub fn plain(modules: &[(String, Disassembly)]) -> String {
    text(modules, |_, text| text.into())
}

pub fn coloured(modules: &[(String, Disassembly)]) -> String {
    text(modules, |kind, text| match kind.style() {
        Some((_, code)) => format!("\x1b[{code}m{text}\x1b[0m"),
        None => text.into(),
    })
}

fn text(modules: &[(String, Disassembly)], paint: impl Fn(Kind, &str) -> String) -> String {
    let one = |(name, module): &(String, Disassembly)| {
        let heading = paint(Kind::Comment, &format!("// {}", printable(name))) + "\n";
        let tokens = module.tokens.iter().map(|token| paint(token.kind, &lines(&token.text)));
        (!name.is_empty()).then_some(heading).into_iter().chain(tokens).collect::<String>()
    };
    modules.iter().map(one).collect::<Vec<_>>().join("\n")
}

/// A page with no script, which loads nothing. Each use of an id links to its definition.
pub fn html(title: &str, modules: &[(String, Disassembly)]) -> String {
    let title = escape(title);
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n"
    );
    for (index, (name, module)) in modules.iter().enumerate() {
        if !name.is_empty() {
            page += &format!("<h2>{}</h2>\n", escape(name));
        }
        page += &format!("<pre>{}</pre>\n", markup(module, &format!("m{index}.")));
    }
    page + "</body>\n</html>\n"
}

/// `prefix` keeps the anchors apart from those of other modules.
fn markup(module: &Disassembly, prefix: &str) -> String {
    let links = module.tokens.iter().flat_map(|token| &token.link);
    let defined: HashSet<_> = links.filter(|it| it.is_definition).map(|it| &it.anchor).collect();
    let mut placed = HashSet::new();
    let mut out = String::new();
    for token in &module.tokens {
        let text = escape(&token.text);
        let class = token.kind.style().map(|(class, _)| format!(" class=\"{class}\""));
        out += &match (&token.link, class) {
            (Some(Link { anchor, is_definition }), class) if defined.contains(anchor) => {
                let is_first = *is_definition && placed.insert(anchor);
                let id = if is_first { format!(" id=\"{prefix}{anchor}\"") } else { String::new() };
                format!("<a{}{id} href=\"#{prefix}{anchor}\">{text}</a>", class.unwrap_or_default())
            }
            (_, Some(class)) => format!("<span{class}>{text}</span>"),
            (_, None) => text,
        };
    }
    out
}

fn escape(text: &str) -> String {
    lines(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// With control characters as escapes, so that a name from a file cannot command a terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            out.extend(c.escape_debug());
        } else {
            out.push(c);
        }
    }
    out
}
