//! Sizes as the manifest has them. The IR holds their text.

use std::fmt;

use tosac_runtime::manifest::Size as Expression;

use super::{Factor, Operator, Size, Term};

impl Size {
    pub fn parse(text: &str) -> Option<Size> {
        super::kept::read(text, || Size::of(&text.parse().ok()?))
    }

    fn of(expression: &Expression) -> Option<Size> {
        Some(match expression {
            Expression::Dimension { input, axis } => Factor::Dimension(*input, *axis).into(),
            Expression::Register(number) => Factor::Register(*number).into(),
            Expression::Apply(operator, operands) => {
                Size::apply(*operator, &operands.iter().map(Size::of).collect::<Option<Vec<_>>>()?)
            }
            number => Size::Fixed(number.as_fixed()?.try_into().unwrap_or(i64::MAX)),
        })
    }

    /// For a manifest and for people, to whom a length is just a number.
    pub fn expression(self) -> Expression {
        self.spelled(false)
    }

    /// For the IR. [`Size::parse`] gives the same size back.
    pub fn text(self) -> String {
        self.spelled(true).to_string()
    }

    fn spelled(self, marks_lengths: bool) -> Expression {
        let joined = |operator, mut parts: Vec<Expression>| match parts.len() {
            0 => Expression::Fixed(0),
            1 => parts.remove(0),
            _ => Expression::Apply(operator, parts),
        };
        let term = |(factors, scale): Term| {
            let number = Expression::Fixed(scale.unsigned_abs());
            let number = (scale.unsigned_abs() != 1 || factors.is_empty()).then_some(number);
            let factors = factors.into_iter().map(|factor| factor.spelled(marks_lengths));
            let product = joined(Operator::Multiply, number.into_iter().chain(factors).collect());
            if scale < 0 { Expression::Apply(Operator::Negate, vec![product]) } else { product }
        };
        let mut terms = self.terms();
        terms.sort_by_key(|(factors, scale)| (*scale < 0, factors.is_empty()));
        joined(Operator::Add, terms.into_iter().map(term).collect())
    }
}

impl Factor {
    fn spelled(self, marks_lengths: bool) -> Expression {
        let (operator, a, b) = match self {
            Factor::Dimension(input, axis) => return Expression::Dimension { input, axis },
            Factor::Register(number) => return Expression::Register(number),
            Factor::Apply(operator, a, b) => (operator, a.spelled(marks_lengths), b),
        };
        match operator {
            Operator::FloorDiv | Operator::Min | Operator::Max | Operator::Broadcast => {
                Expression::Apply(operator, vec![a, b.spelled(marks_lengths)])
            }
            Operator::Length if !marks_lengths => a,
            _ => Expression::Apply(operator, vec![a]),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.expression().fmt(f)
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}
