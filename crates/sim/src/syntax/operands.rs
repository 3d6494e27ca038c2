//! Parses numbers and operands.

use super::lexer::Tokens;
use super::{Literal, Operand};
use crate::error::Result;

impl<'a> Tokens<'a> {
    pub fn literal(&mut self) -> Result<Literal> {
        let negative = self.eat("-");
        let literal = number(self.current).ok_or_else(|| self.expected("a number"))?;
        self.take();
        Ok(match literal {
            _ if !negative => literal,
            Literal::Integer(value) => Literal::Integer(value.wrapping_neg()),
            Literal::Single(bits) => Literal::Single(bits ^ 1 << 31),
            Literal::Double(bits) => Literal::Double(bits ^ 1 << 63),
        })
    }

    /// A size or a count.
    pub fn count(&mut self) -> Result<u32> {
        match number(self.current) {
            Some(Literal::Integer(value)) if value <= u32::MAX.into() => {
                self.take();
                Ok(value as u32)
            }
            _ => Err(self.expected("an integer below 2^32")),
        }
    }

    pub fn operand(&mut self) -> Result<Operand<'a>> {
        if self.current == "{" {
            return Ok(Operand::Vector(self.vector()?));
        }
        if self.eat("[") {
            let base = self.at_name().then(|| self.take());
            let has_offset = base.is_none() || self.eat("+") || self.current == "-";
            let offset = if has_offset { self.offset()? } else { 0 };
            let operand = if self.eat(",") {
                Operand::Tensor(base, offset, self.vector()?)
            } else {
                Operand::Address(base, offset)
            };
            self.expect("]")?;
            return Ok(operand);
        }
        let first = self.simple_operand()?;
        Ok(if self.eat("|") {
            Operand::Pair(Box::new([first, self.simple_operand()?]))
        } else {
            first
        })
    }

    pub fn simple_operand(&mut self) -> Result<Operand<'a>> {
        if self.eat("!") {
            return Ok(Operand::Not(self.name()?));
        }
        if !self.at_name() {
            return Ok(Operand::Literal(self.literal()?));
        }
        let name = self.take();
        Ok(if self.eat("+") { Operand::Offset(name, self.offset()?) } else { Operand::Name(name) })
    }

    fn vector(&mut self) -> Result<Vec<Operand<'a>>> {
        self.expect("{")?;
        let elements = self.list(Self::simple_operand)?;
        self.expect("}")?;
        Ok(elements)
    }

    fn offset(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(offset) => Ok(offset),
            _ => Err(self.expected("an integer offset")),
        }
    }
}

fn number(token: &str) -> Option<Literal> {
    if !token.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix)
            .ok()
            .map(Literal::Integer)
    };
    match token.split_at_checked(2).unwrap_or((token, "")) {
        ("0f" | "0F", digits) if digits.len() == 8 => {
            u32::from_str_radix(digits, 16).ok().map(Literal::Single)
        }
        ("0d" | "0D", digits) if digits.len() == 16 => {
            u64::from_str_radix(digits, 16).ok().map(Literal::Double)
        }
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        _ if token.contains(['.', 'e', 'E']) => {
            token.parse().ok().map(f64::to_bits).map(Literal::Double)
        }
        _ if token.starts_with('0') => integer(token, 8),
        _ => integer(token, 10),
    }
}
