//! MLIR's verifier takes the `dim` of a `tensor.concat` for an index, and dies if it is negative.

use super::Scanner;
use super::properties::entries;
use crate::error::{Error, Result};
use crate::lex::{Kind, Lexer, Token, unescape};

impl<'t> Scanner<'t> {
    /// Any token, which may name that attribute, or be an alias for the properties.
    pub(super) fn check_concat(&self, token: Token<'t>) -> Result<()> {
        if self.current.is_none_or(|operation| operation.name != "tensor.concat") {
            return Ok(());
        }
        let is_negative = |(key, mut value): (Token<'t>, Lexer<'t>)| {
            unescape(key.unquoted()) == "dim"
                && value.token().is_any(&["(", "="])
                && is_negative(self.resolved(value).token())
        };
        let is_refused = match token.kind {
            Kind::Name if self.brackets.last().is_some_and(|last| last.has_properties) => {
                entries(self.resolved(Lexer { at: token.start, ..self.lexer })).any(is_negative)
            }
            Kind::Word | Kind::String => is_negative((token, self.lexer)),
            _ => false,
        };
        match is_refused {
            true => Err(Error::invalid("'tensor.concat': no such axis; they count from 0")),
            false => Ok(()),
        }
    }
}

/// Of an i64 that starts with this token. MLIR wraps what only a u64 holds.
fn is_negative(first: Token) -> bool {
    let text = String::from_utf8_lossy(first.text);
    let (digits, radix) = text.strip_prefix("0x").map_or((&*text, 10), |digits| (digits, 16));
    first.is("-") || u64::from_str_radix(digits, radix).is_ok_and(|it| it.cast_signed() < 0)
}
