//! MLIR's verifier infers the -1 of a reshape by a division, and dies if the other sizes make 0.

use std::collections::{HashMap, HashSet};

use super::Scanner;
use super::properties::entries;
use crate::error::{Error, Result};
use crate::lex::{Kind, Lexer, Token, unescape};
use crate::limits::MAX_RANK;

/// What the scan knows of the shapes in one function.
#[derive(Default)]
pub struct Reshapes<'t> {
    /// For each constant shape, whether it has a size to infer and no elements.
    is_empty: HashMap<&'t [u8], bool>,
    /// The shapes that reshapes have used before they were defined.
    early: HashSet<&'t [u8]>,
}

impl<'t> Scanner<'t> {
    /// Other operations may take such a shape, so only its use is refused.
    pub(super) fn check_reshape(&mut self, name: Token<'t>) -> Result<()> {
        let is_refused = match self.current.map(|operation| operation.name) {
            Some("func.func") => {
                self.reshapes = Reshapes::default();
                false
            }
            Some("tosa.const_shape") => {
                let sizes = self.values_of_shape(name).and_then(|at| sizes(self.resolved(at)));
                let is_empty = sizes.is_some_and(|sizes| divides_by_zero(&sizes));
                self.reshapes.is_empty.insert(self.last_value, is_empty);
                is_empty && self.reshapes.early.contains(self.last_value)
            }
            Some("tosa.reshape") => {
                let mut ahead = self.lexer;
                let mut tokens = (0..5).map(|_| ahead.token()).skip_while(|token| !token.is(","));
                let shape = tokens.nth(1).unwrap_or_default().text;
                let is_empty = self.reshapes.is_empty.get(shape).copied();
                self.reshapes.early.extend(is_empty.is_none().then_some(shape));
                is_empty == Some(true)
            }
            _ => false,
        };
        match is_refused {
            true => Err(Error::invalid(
                "the -1 of this shape cannot be inferred, since the product of its other sizes is \
                 0 or overflows",
            )),
            false => Ok(()),
        }
    }

    /// Where the `values` of this `tosa.const_shape` start, in any syntax.
    fn values_of_shape(&self, name: Token) -> Option<Lexer<'t>> {
        let mut ahead = self.lexer;
        if ahead.take(&["values", "("]) {
            return Some(ahead);
        }
        let in_dictionary = |dictionary: Lexer<'t>| {
            let mut entries = entries(self.resolved(dictionary));
            let (_, mut value) = entries.find(|(key, _)| unescape(key.unquoted()) == "values")?;
            value.take(&["="]).then_some(value)
        };
        if name.kind == Kind::String && ahead.take(&["(", ")"]) && ahead.take(&["<"]) {
            if let Some(value) = in_dictionary(ahead) {
                return Some(value);
            }
            ahead.take(&["{", "}", ">"]);
        }
        in_dictionary(ahead)
    }
}

/// The numbers of a `dense<...>` that lists them, or has them in hex. A splat needs no check.
fn sizes(mut lexer: Lexer) -> Option<Vec<u64>> {
    const MOST: usize = 2 * MAX_RANK;
    lexer.take(&["dense", "<"]).then_some(())?;
    let first = lexer.token();
    if first.kind == Kind::String {
        let digits = unescape(Some(first.unquoted()).filter(|all| all.len() < 64 * MOST)?);
        let mut bytes = vec![0; digits.strip_prefix("0x")?.len() / 2];
        faster_hex::hex_decode(&digits.as_bytes()[2..], &mut bytes).ok()?;
        return Some(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect());
    }
    let mut sizes = Vec::new();
    while first.is("[") && sizes.len() < MOST && (sizes.is_empty() || lexer.take(&[","])) {
        let (is_negative, digits) = (lexer.take(&["-"]), str::from_utf8(lexer.token().text).ok()?);
        let size = match digits.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok()?,
            None => digits.parse().ok()?,
        };
        sizes.push(if is_negative { size.wrapping_neg() } else { size });
    }
    Some(sizes)
}

fn divides_by_zero(sizes: &[u64]) -> bool {
    // The second is MLIR's own mark of a dynamic size.
    let is_inferred = |size: &u64| [-1, i64::MIN].contains(&size.cast_signed());
    let known = sizes.iter().filter(|size| !is_inferred(size));
    sizes.iter().any(is_inferred) && known.copied().fold(1, u64::wrapping_mul) == 0
}
