//! Numbers that may depend on the inputs' shapes, and their text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// Keeps the recursion over an expression shallow.
const MAX_DEPTH: usize = 200;

/// A whole number, such as a count of elements, bytes or workgroups. In JSON a fixed one is a
/// number, and any other is text: `"floordiv(arg0[1] + 127, 128)"`. It prints as and parses from
/// that text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
#[non_exhaustive]
pub enum Size {
    /// The same in every call.
    Fixed(u64),
    /// `arg0[1]`: a dimension of one of the call's inputs.
    Dimension {
        /// Counted from 0.
        input: usize,
        /// Counted from 0, outermost first.
        axis: usize,
    },
    /// `r0`: a number that the host program sets as it runs.
    #[doc(hidden)]
    Register(usize),
    #[doc(hidden)]
    Apply(Operator, Vec<Size>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Operator {
    /// Of any number of operands.
    Add,
    /// Of any number of operands.
    Multiply,
    Negate,
    /// Rounds down. The divisor must not be negative, and 0 gives 0: that of an empty tensor.
    FloorDiv,
    Min,
    Max,
    Exp2,
    /// Rounds down, to no less than 0.
    Log2,
    /// Its operand, which must not be negative.
    Extent,
    /// Of two operands, which must be equal unless one is 1: the other.
    Broadcast,
    /// Its operand. In the compiler's IR it marks a dimension that may be 0 where it is used.
    Length,
}

/// The operators that are written as calls, with their numbers of operands.
const FUNCTIONS: [(Operator, &str, usize); 8] = [
    (Operator::FloorDiv, "floordiv", 2),
    (Operator::Min, "min", 2),
    (Operator::Max, "max", 2),
    (Operator::Exp2, "exp2", 1),
    (Operator::Log2, "log2", 1),
    (Operator::Extent, "extent", 1),
    (Operator::Broadcast, "broadcast", 2),
    (Operator::Length, "length", 1),
];

impl Operator {
    /// `None` if the operands are outside its domain, or the result overflows.
    pub fn evaluate(self, operands: &[i128]) -> Option<i128> {
        match (self, operands) {
            (Self::Add, _) => operands.iter().copied().try_fold(0, i128::checked_add),
            (Self::Multiply, _) => operands.iter().copied().try_fold(1, i128::checked_mul),
            (Self::Negate, [a]) => a.checked_neg(),
            (Self::FloorDiv, [a, by @ (0..)]) => Some(a.checked_div_euclid(*by).unwrap_or(0)),
            (Self::Min, [a, b]) => Some(*a.min(b)),
            (Self::Max, [a, b]) => Some(*a.max(b)),
            (Self::Exp2, [a @ 0..127]) => Some(1 << a),
            (Self::Log2, [a]) => Some(a.checked_ilog2().unwrap_or(0).into()),
            (Self::Extent | Self::Length, [a @ (0..)]) => Some(*a),
            (Self::Broadcast, [a, 1] | [1, a]) => Some(*a),
            (Self::Broadcast, [a, b]) if a == b => Some(*a),
            _ => None,
        }
    }
}

impl Size {
    /// The number, if it depends on nothing.
    pub fn as_fixed(&self) -> Option<u64> {
        if let Self::Fixed(value) = self { Some(*value) } else { None }
    }

    /// The number, with `leaf` giving those of dimensions and registers.
    #[doc(hidden)]
    pub fn evaluate(&self, leaf: &impl Fn(&Size) -> Option<i128>) -> Option<i128> {
        match self {
            Self::Fixed(value) => Some((*value).into()),
            Self::Apply(operator, operands) => {
                let values = operands.iter().map(|operand| operand.evaluate(leaf));
                operator.evaluate(&values.collect::<Option<Vec<_>>>()?)
            }
            _ => leaf(self),
        }
    }

    /// The input and axis of each dimension in it, in order.
    pub(crate) fn dimensions(&self) -> Vec<(usize, usize)> {
        let mut found = match self {
            Self::Dimension { input, axis } => vec![(*input, *axis)],
            Self::Apply(_, operands) => operands.iter().flat_map(Self::dimensions).collect(),
            _ => Vec::new(),
        };
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Writes it as an operand, so that it is read back as one.
    fn operand_of(&self, outer: Operator, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply(Operator::Add | Operator::Negate, _) => write!(f, "({self})"),
            Self::Apply(Operator::Multiply, _) if outer == Operator::Multiply => {
                write!(f, "({self})")
            }
            _ => write!(f, "{self}"),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (operator, operands) = match self {
            Self::Fixed(value) => return write!(f, "{value}"),
            Self::Dimension { input, axis } => return write!(f, "arg{input}[{axis}]"),
            Self::Register(number) => return write!(f, "r{number}"),
            Self::Apply(operator, operands) => (*operator, operands),
        };
        if let Some((_, name, _)) = FUNCTIONS.iter().find(|row| row.0 == operator) {
            let operands: Vec<String> = operands.iter().map(Size::to_string).collect();
            return write!(f, "{name}({})", operands.join(", "));
        }
        if operands.is_empty() {
            return write!(f, "{}", u8::from(operator == Operator::Multiply));
        }
        for (position, mut operand) in operands.iter().enumerate() {
            f.write_str(match (operator, position, operand) {
                (Operator::Negate, ..) => "-",
                (Operator::Add, _, Self::Apply(Operator::Negate, inner)) if inner.len() == 1 => {
                    operand = &inner[0];
                    if position == 0 { "-" } else { " - " }
                }
                (_, 0, _) => "",
                (Operator::Add, ..) => " + ",
                _ => " * ",
            })?;
            operand.operand_of(operator, f)?;
        }
        Ok(())
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Size, Error> {
        let mut parser = Parser { rest: text, depth: 0 };
        parser.sum().filter(|_| parser.rest.trim().is_empty()).ok_or_else(|| {
            Error::new(ErrorKind::Bundle, format!("{:?} is not a size", format!("{text:.80}")))
        })
    }
}

struct Parser<'t> {
    rest: &'t str,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, word: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(word)?;
        Some(())
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        text[..text.len() - self.rest.len()].parse().ok()
    }

    fn sum(&mut self) -> Option<Size> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_DEPTH)?;
        let mut terms = Vec::new();
        loop {
            if self.take("-").is_some() {
                terms.push(Size::Apply(Operator::Negate, vec![self.product()?]));
            } else if terms.is_empty() || self.take("+").is_some() {
                terms.push(self.product()?);
            } else {
                self.depth -= 1;
                return Some(joined(Operator::Add, terms));
            }
        }
    }

    fn product(&mut self) -> Option<Size> {
        let mut factors = vec![self.factor()?];
        while self.take("*").is_some() {
            factors.push(self.factor()?);
        }
        Some(joined(Operator::Multiply, factors))
    }

    fn factor(&mut self) -> Option<Size> {
        if let Some((operator, _, count)) =
            FUNCTIONS.into_iter().find(|row| self.take(row.1).is_some())
        {
            let operand = |i| self.take(if i == 0 { "(" } else { "," }).and_then(|()| self.sum());
            let operands = (0..count).map(operand).collect::<Option<_>>()?;
            return self.take(")").map(|()| Size::Apply(operator, operands));
        }
        if self.take("(").is_some() {
            return self.sum().filter(|_| self.take(")").is_some());
        }
        if self.take("arg").is_some() {
            let (input, (), axis) = (self.number()?, self.take("[")?, self.number()?);
            return self.take("]").map(|()| Size::Dimension { input, axis });
        }
        match self.take("r") {
            Some(()) => self.number().map(Size::Register),
            None => self.number().map(Size::Fixed),
        }
    }
}

fn joined(operator: Operator, mut operands: Vec<Size>) -> Size {
    if operands.len() == 1 { operands.remove(0) } else { Size::Apply(operator, operands) }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a size: a whole number, or an expression as text")]
enum Json {
    Number(u64),
    Text(String),
}

impl From<Size> for Json {
    fn from(size: Size) -> Json {
        size.as_fixed().map_or_else(|| Json::Text(size.to_string()), Json::Number)
    }
}

impl TryFrom<Json> for Size {
    type Error = Error;

    fn try_from(json: Json) -> Result<Size, Error> {
        match json {
            Json::Number(value) => Ok(Size::Fixed(value)),
            Json::Text(text) => text.parse(),
        }
    }
}
