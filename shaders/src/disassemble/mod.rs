//! A module as text: tokens from spirt or a plain listing, and three ways to write them.

mod listing;
mod spirt_limits;
mod spirt_text;
mod write;

use crate::Module;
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
    spirt_text::disassemble(module).unwrap_or_else(|why| listing::list(module, &why))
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
