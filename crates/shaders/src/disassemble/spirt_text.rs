//! Tokens from spirt's printer. It gives styles and links only as HTML, so that is read back.

use std::rc::Rc;
use std::thread;

use spirt::passes::legalize::structurize_func_cfgs;
use spirt::print::Plan;

use super::{Disassembly, Kind, Link, spirt_limits};
use crate::guard::without_panic;
use crate::module::Module;

/// spirt recurses once for each block on a path through the branches and calls.
const STACK_BYTES: usize = 256 << 20;

/// The error says why spirt has no text for this module.
pub fn disassemble(module: &Module) -> Result<Disassembly, String> {
    spirt_limits::check(module)?;
    let bytes = module.words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let print = || {
        let mut module =
            spirt::Module::lower_from_spv_bytes(Rc::new(spirt::Context::new()), bytes)?;
        // Otherwise each label would list every value that lives across it.
        structurize_func_cfgs(&mut module);
        std::io::Result::Ok(Plan::for_module(&module).pretty_print().render_to_html().body)
    };
    let printer = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| without_panic(print));
    match printer.map_err(|error| format!("spirt has no thread to run on: {error}"))?.join() {
        Ok(Some(Ok(html))) => Ok(tokens(&html)),
        Ok(Some(Err(error))) => {
            // It says so of all that it does not know.
            let why = error.to_string().replace("malformed SPIR-V ", "").replace('\n', " ");
            Err(format!("spirt cannot read the module {why:.200}"))
        }
        _ => Err("spirt cannot read the module".into()),
    }
}

/// spirt escapes `<` in text, and no attribute holds `>`.
fn tokens(html: &str) -> Disassembly {
    let mut out = Disassembly::default();
    let mut open: Vec<(Kind, Option<Link>)> = Vec::new();
    for (tag, text) in html.split('<').filter_map(|piece| piece.split_once('>')) {
        let (outer, link) = open.last().cloned().unwrap_or((Kind::Plain, None));
        if tag.starts_with('/') {
            open.pop();
        } else if let Some((before, anchor)) = tag.split_once(" href=\"#") {
            // Other characters of a name come as `&#60;`.
            let anchor = anchor.replace(['&', '"'], "").replace(['#', ';'], "-");
            open.push((Kind::Id, Some(Link { anchor, is_definition: before.contains(" id=") })));
        } else {
            open.push((kind(tag).unwrap_or(outer), link));
        }
        let text = if tag.starts_with("pre") { text.trim_start_matches('\n') } else { text };
        let (kind, link) = open.last().cloned().unwrap_or((Kind::Plain, None));
        out.push(kind, &text.replace("&lt;", "<").replace("&amp;", "&"), link);
    }
    if !out.tokens.last().is_some_and(|last| last.text.ends_with('\n')) {
        out.push(Kind::Plain, "\n", None);
    }
    out
}

/// What a colour of spirt's palette stands for. Those with an opacity are written as `rgba`.
fn kind(tag: &str) -> Option<Kind> {
    const PALETTE: [(&str, &str, Kind); 8] = [
        ("#444444", "(68,68,68,", Kind::Comment),
        ("#4466cc", "(68,102,204,", Kind::Keyword),
        ("#cc44cc", "(204,68,204,", Kind::Keyword),
        ("#cc7755", "(204,119,85,", Kind::Opcode),
        ("#4499cc", "(68,153,204,", Kind::Enumerant),
        ("#449944", "(68,153,68,", Kind::Attribute),
        ("#cc9944", "(204,153,68,", Kind::Number),
        ("#cc5555", "(204,85,85,", Kind::Text),
    ];
    let found = PALETTE.iter().find(|(solid, faint, _)| tag.contains(solid) || tag.contains(faint));
    found.map(|(.., kind)| *kind)
}
