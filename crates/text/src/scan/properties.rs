//! MLIR's parser drops a property that its operation does not have, and says nothing.

use super::Scanner;
use crate::lex::{Kind, Lexer, Token, unescape};

impl<'t> Scanner<'t> {
    /// Any token, which may be a key in the current operation's `<{...}>`, or an alias for them all.
    pub(super) fn check_property(&mut self, token: Token<'t>) {
        let Some(operation) = self.current.filter(|_| self.clues.dropped.is_none()) else { return };
        let check = |key: Token| operation.check_attribute(&unescape(key.unquoted())).err();
        let why = match (token.kind, &self.brackets[..]) {
            (Kind::Word | Kind::String, [.., outer, _])
                if outer.has_properties && self.previous[0].is_any(&["{", ","]) =>
            {
                check(token)
            }
            (Kind::Name, [.., last]) if last.has_properties => {
                let dictionary = self.resolved(Lexer { at: token.start, ..self.lexer });
                entries(dictionary).find_map(|(key, _)| check(key))
            }
            _ => None,
        };
        if let Some(why) = why {
            self.clues.dropped = Some((self.editor.position(token.start), why));
        }
    }

    /// The attribute that comes next, or the one that it is an alias for.
    pub(super) fn resolved(&self, ahead: Lexer<'t>) -> Lexer<'t> {
        self.definitions.get(ahead.peek().text).copied().unwrap_or(ahead)
    }
}

/// Each key of the dictionary that comes next, with what follows the key.
pub(super) fn entries(mut lexer: Lexer<'_>) -> impl Iterator<Item = (Token<'_>, Lexer<'_>)> {
    let mut last = lexer.token();
    let mut open = if last.is("{") { vec![last] } else { Vec::new() };
    std::iter::from_fn(move || {
        while !open.is_empty() {
            let (before, token) = (last, lexer.token());
            last = token;
            match token.text {
                b"" => return None,
                b"(" | b"[" | b"{" | b"<" => open.push(token),
                b">" => _ = open.pop_if(|bracket| bracket.is("<")),
                b")" | b"]" | b"}" => while open.pop().is_some_and(|bracket| bracket.is("<")) {},
                _ if open.len() == 1 && before.is_any(&["{", ","]) => return Some((token, lexer)),
                _ => {}
            }
        }
        None
    })
}
