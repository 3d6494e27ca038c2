//! A module as text: tokens from spirt or a plain listing, and three ways to write them.

mod listing;
mod spirt_limits;
mod spirt_text;
mod write;

use crate::Module;
use crate::reflect::reflect;
pub use write::{coloured, html, plain, printable};

/// The text of one module.
#[derive(Default)]
pub struct Disassembly {
    tokens: Vec<Token>,
}

struct Token {
    text: String,
    kind: Kind,
    link: Option<Link>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Comment,
    Keyword,
    Opcode,
    Enumerant,
    Attribute,
    Number,
    Text,
    Id,
}

#[derive(Clone, PartialEq)]
struct Link {
    /// Only letters, digits and `_.-`, so that it needs no escapes.
    anchor: String,
    is_definition: bool,
}

/// In SPIR-T's notation where spirt can read the module, and otherwise as a listing that says why.
pub fn disassemble(module: &Module) -> Disassembly {
    let mut text = match spirt_text::disassemble(module) {
        Ok(text) => text,
        Err(why) => return listing::list(module, &why),
    };
    // spirt leaves out a constant that no instruction uses, as is the one that sizes the workgroup.
    for kernel in reflect(module, &[]).iter().flat_map(|reflection| &reflection.kernels) {
        for (axis, id) in ["x", "y", "z"].into_iter().zip(kernel.workgroup_size_ids) {
            let constant = kernel.specialization_constants.iter().find(|it| Some(it.id) == id);
            let Some(constant) = constant else { continue };
            let name = constant.name.iter().map(|name| format!(", {}", printable(name)));
            let (entry, name) = (printable(&kernel.name), name.collect::<String>());
            let line = format!(
                "// The workgroup's {axis} in {entry} is specialization constant {}{name}.",
                constant.id
            );
            text.push(Kind::Comment, &line, None);
            text.push(Kind::Plain, "\n", None);
        }
    }
    text
}

impl Disassembly {
    fn push(&mut self, kind: Kind, text: &str, link: Option<Link>) {
        match self.tokens.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.kind == kind && last.link == link => last.text += text,
            _ => self.tokens.push(Token { text: text.into(), kind, link }),
        }
    }
}
