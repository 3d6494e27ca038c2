//! MLIR's verifier infers the -1 of a reshape by a division, and dies if the other sizes make 0.

use super::Scanner;
use crate::error::{Error, Result};
use crate::lex::{Kind, Lexer, Token};
use crate::limits::MAX_RANK;

/// From the name of `tosa.const_shape` to its list, in any syntax.
const MAX_LEAD: usize = 12;

impl<'t> Scanner<'t> {
    /// Other operations may take such a shape, so only its use is refused.
    pub(super) fn check_reshape(&mut self, name: Token<'t>) -> Result<()> {
        match name.unquoted() {
            b"func.func" => self.empty_shapes = Default::default(),
            b"tosa.const_shape" if divides_by_zero(self.lexer) => {
                self.empty_shapes.insert(self.previous[1].text);
            }
            b"tosa.const_shape" => _ = self.empty_shapes.remove(self.previous[1].text),
            b"tosa.reshape" => {
                let mut ahead = self.lexer;
                let mut tokens = (0..5).map(|_| ahead.token()).skip_while(|token| !token.is(","));
                if tokens.nth(1).is_some_and(|shape| self.empty_shapes.contains(shape.text)) {
                    return Err(Error::invalid(
                        "the -1 of this shape cannot be inferred, since the product of its other \
                         sizes is 0 or overflows",
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn divides_by_zero(mut lexer: Lexer) -> bool {
    if !(0..MAX_LEAD).any(|_| lexer.token().is("dense")) || !lexer.take(&["<", "["]) {
        return false;
    }
    let (mut product, mut infers) = (1u64, false);
    for _ in 0..2 * MAX_RANK {
        let (is_negative, size) = (lexer.take(&["-"]), lexer.token());
        let size = str::from_utf8(size.text).ok().filter(|_| size.kind == Kind::Number);
        match size.and_then(|size| size.parse().ok()) {
            Some(1) if is_negative => infers = true,
            Some(size) => product = product.wrapping_mul(size),
            None => return false,
        }
        if !lexer.take(&[","]) {
            break;
        }
    }
    infers && product == 0
}
