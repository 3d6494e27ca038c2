//! Tokens from spirt's printer. It gives styles and links only as HTML, so that is read back.

use std::rc::Rc;
use std::thread;

use rspirv::spirv::Op;
use spirt::print::Plan;

use super::{Disassembly, Kind, Link};
use crate::guard::without_panic;
use crate::module::{Id, Module};

/// spirt recurses once for each block on a path through the branches and calls.
const MAX_BLOCKS: usize = 20_000;
const STACK_BYTES: usize = 256 << 20;
/// It needs some kilobytes of memory for each instruction.
const MAX_WORDS: usize = 1 << 19;
/// It repeats a name at each use, and a file's name at each instruction from that file.
const MAX_NAME_BYTES: usize = 128 << 20;

/// The error says why spirt has no text for this module.
pub fn disassemble(module: &Module) -> Result<Disassembly, String> {
    let files = module.all(Op::Line).flat_map(|line| {
        let file = module.definition(line.operands[0].unwrap_id_ref());
        (file.class.opcode == Op::String).then(|| file.operands[0].unwrap_literal_string())
    });
    let ids = module.instructions.iter().flat_map(|instruction| instruction.result_id);
    let names = || ids.clone().flat_map(|id: Id| module.name(id));
    let longest = names().chain(files).map(str::len).max().unwrap_or(0);
    let words = module.words.len();
    if module.all(Op::Label).count() + module.all(Op::Function).count() > MAX_BLOCKS
        || words > MAX_WORDS
        || longest.saturating_mul(words) > MAX_NAME_BYTES
    {
        return Err("the module is too large for spirt".into());
    }
    // spirt writes names as they are, so one could pass for several lines.
    if names().any(|name| name.contains(char::is_control)) {
        return Err("a name has control characters".into());
    }

    let bytes = module.words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let print = || {
        let module = spirt::Module::lower_from_spv_bytes(Rc::new(spirt::Context::new()), bytes)?;
        std::io::Result::Ok(Plan::for_module(&module).pretty_print().render_to_html().body)
    };
    let printer = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| without_panic(print));
    match printer.map_err(|error| format!("spirt has no thread to run on: {error}"))?.join() {
        Ok(Some(Ok(html))) => Ok(tokens(&html)),
        Ok(Some(Err(error))) => {
            let error = error.to_string();
            Err(format!("spirt cannot read the module: {:.200}", error.replace('\n', " ")))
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
