//! Holds types to the limits before any of MLIR's verifiers computes with them.

use super::Scanner;
use crate::error::{Error, Result};
use crate::lex::{Lexer, Token, run};
use crate::limits::{MAX_ELEMENTS, MAX_INTEGER_WIDTH, MAX_OPERANDS, MAX_RANK, MAX_RESULTS};

/// A padding has two numbers for each dimension.
const MAX_SHAPE_LENGTH: u64 = 2 * MAX_RANK as u64;

/// What follows `tensor<`.
#[derive(Clone, Copy)]
pub struct Shape<'t> {
    rank: usize,
    /// The product of the sizes that are neither dynamic nor zero.
    pub count: u64,
    pub element: Token<'t>,
}

impl<'t> Shape<'t> {
    /// Goes by characters, because tokens do not end between dimensions.
    fn read(mut lexer: Lexer<'t>) -> Shape<'t> {
        let (mut rank, mut count) = (0, 1u64);
        while rank <= MAX_RANK {
            lexer.skip_gap();
            let size = match lexer.rest() {
                [b'?' | b'*', ..] => &lexer.rest()[..1],
                rest => &rest[..run(rest, u8::is_ascii_digit)],
            };
            let mut ahead = Lexer { at: lexer.at + size.len(), ..lexer };
            ahead.skip_gap();
            if size.is_empty() || !ahead.rest().starts_with(b"x") {
                break;
            }
            lexer.at = ahead.at + 1;
            rank += 1;
            count = count.saturating_mul(number(size).unwrap_or(1).max(1));
        }
        Shape { rank, count, element: lexer.token() }
    }
}

/// Decimal digits as a number, or the greatest one if they are more.
fn number(digits: &[u8]) -> Option<u64> {
    let add = |sum: u64, digit: &u8| {
        Some(sum.saturating_mul(10).saturating_add(char::from(*digit).to_digit(10)?.into()))
    };
    digits.iter().try_fold(0, add)
}

impl<'t> Scanner<'t> {
    /// The tensor type that comes next, perhaps by an alias.
    pub(super) fn tensor_type(&self, mut ahead: Lexer<'t>) -> Option<Shape<'t>> {
        match ahead.take(&["tensor", "<"]) {
            true => Some(Shape::read(ahead)),
            false => self.shapes.get(ahead.token().text).copied(),
        }
    }

    /// The parser of these operations makes a type for each element, before it counts those given.
    pub(super) fn check_listed_elements(&self, name: Token<'t>) -> Result<()> {
        let lists = |name: Token| {
            name.text.ends_with(b".from_elements") || name.text.ends_with(b".to_elements")
        };
        if !lists(name) {
            return Ok(());
        }
        let (mut ahead, mut depth) = (self.lexer, 0);
        loop {
            match ahead.token() {
                token if token.text.is_empty() || lists(token) => return Ok(()),
                token if token.is(":") && depth == 0 => break,
                token => depth += i64::from(token.is("{")) - i64::from(token.is("}")),
            }
        }
        let mut vector = ahead;
        let is_vector = vector.take(&["vector", "<"]);
        let shape = if is_vector { Some(Shape::read(vector)) } else { self.tensor_type(ahead) };
        if shape.is_some_and(|shape| shape.count > MAX_OPERANDS as u64) {
            return Err(Error::over_limit(format!("a list of more than {MAX_OPERANDS} elements")));
        }
        Ok(())
    }

    pub(super) fn shaped_type(&mut self, keyword: Token<'t>) -> Result<()> {
        let mut ahead = self.lexer;
        if !ahead.take(&["<"]) {
            return Ok(());
        }
        let Shape { rank, count, element } = Shape::read(ahead);
        if rank > MAX_RANK {
            return Err(Error::over_limit(format!("a type with more than {MAX_RANK} dimensions")));
        }
        // A workspace is a memref, and may be bigger.
        if count > MAX_ELEMENTS as u64 && !keyword.is("memref") {
            let end = element.end().min(keyword.start + 200);
            let ty = String::from_utf8_lossy(&self.text[keyword.start..end]);
            return Err(Error::over_limit(format!("{ty}> has more than {MAX_ELEMENTS} elements")));
        }
        // Newer versions have more small floats than MLIR 22 can parse. This points at the keyword,
        // since nothing after it has been passed yet.
        if let [b'f', b'4'..=b'8', b'E', ..] = element.text
            && !element.is_any(&["f8E4M3FN", "f8E5M2", "f8E8M0FNU", "f4E2M1FN"])
        {
            self.mention(Token { start: keyword.start, ..element }, true);
        }
        check_width(element)
    }

    /// MLIR's parser crashes on an array of `index`, which an alias may stand for too.
    pub(super) fn array_type(&self) -> Result<()> {
        let mut ahead = self.lexer;
        if ahead.take(&["<"]) && !self.is_opaque() {
            let element = ahead.token();
            if element.is("index") || element.text.starts_with(b"!") {
                let error = Error::invalid("expected an integer or float type, such as i64");
                return Err(error.or_at(self.text, element.start));
            }
        }
        Ok(())
    }

    pub(super) fn scalar_type(&self, word: Token) -> Result<()> {
        if self.previous[0].is_any(&[":", "<"]) { check_width(word) } else { Ok(()) }
    }

    /// A dialect's attribute or type, such as `!tosa.shape`.
    pub(super) fn dialect_name(&mut self, name: Token<'t>) -> Result<()> {
        let mut ahead = self.lexer;
        if name.is("!tosa.shape") {
            if ahead.take(&["<"]) && number(ahead.token().text) > Some(MAX_SHAPE_LENGTH) {
                let message = format!("a shape of more than {MAX_SHAPE_LENGTH} numbers");
                return Err(Error::over_limit(message));
            }
        } else if name.text.starts_with(b"!tosa.") || name.text.starts_with(b"!quant.") {
            self.mention(name, true);
        } else if let Some(mnemonic) = name.text.strip_prefix(b"#tosa.") {
            self.tosa_attribute(name, mnemonic)?;
        }
        Ok(())
    }
}

/// The `#1` of `%x#1`. MLIR makes room for so many results before it knows of `%x`.
pub fn check_result_number(name: Token) -> Result<()> {
    if number(&name.text[1..]) >= Some(MAX_RESULTS) {
        return Err(Error::over_limit(format!(
            "an operation with more than {MAX_RESULTS} results"
        )));
    }
    Ok(())
}

fn check_width(ty: Token) -> Result<()> {
    match ty.text {
        [b'i', bits @ ..] | [b's' | b'u', b'i', bits @ ..]
            if number(bits) > Some(MAX_INTEGER_WIDTH) =>
        {
            Err(Error::over_limit(format!("an integer of more than {MAX_INTEGER_WIDTH} bits")))
        }
        _ => Ok(()),
    }
}
