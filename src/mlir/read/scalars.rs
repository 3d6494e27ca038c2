//! Reads scalar code as terms and indices: what `write_nest` gives, and what upstream's folders and
//! canonicalization patterns make of that.

use std::collections::HashMap;

use melior::ir::TypeLike;

use super::Reader;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Term, TermId};
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::graph::size::Size;
use crate::mlir::{Attr, Op, Value, describe_element};

pub struct Scalars<'a, 'c> {
    pub reader: &'a Reader<'c>,
    pub loops: &'a [Index],
    pub body: Body,
    pub terms: HashMap<Value<'c>, TermId>,
}

/// Holds where no index is negative, or else exactly where one is.
struct Test {
    indices: Vec<Index>,
    is_negated: bool,
}

impl Test {
    fn negated(mut self) -> Test {
        match &mut self.indices[..] {
            [only] => *only = Index::from(-1) - &*only,
            _ => self.is_negated = !self.is_negated,
        }
        self
    }

    fn and(self, other: Test) -> Option<Test> {
        let is_plain = !self.is_negated && !other.is_negated;
        is_plain
            .then(|| Test { indices: [self.indices, other.indices].concat(), is_negated: false })
    }

    fn choose(self, body: &mut Body, then: TermId, otherwise: TermId) -> TermId {
        let [then, otherwise] = if self.is_negated { [otherwise, then] } else { [then, otherwise] };
        body.choose(self.indices, then, otherwise)
    }
}

impl<'c> Scalars<'_, 'c> {
    pub fn term(&mut self, value: Value<'c>) -> Option<TermId> {
        if let Some(id) = self.terms.get(&value) {
            return Some(*id);
        }
        let op = value.defining_op().filter(|_| !value.ty().is_index())?;
        let (operands, element) = (op.operands(), describe_element(value.ty())?);
        let number = || op.results().iter().position(|&it| it == value);
        let id = match op.name().as_str() {
            "arith.constant" => self.body.constant(op.attr("value")?.scalar()?),
            "arith.index_cast" => {
                let index = self.index(operands[0])?;
                let position = self.body.position(index);
                self.body.convert(position, element)
            }
            "tensor.extract" => {
                let at =
                    operands[1..].iter().map(|&index| self.index(index)).collect::<Option<_>>()?;
                self.body.load(self.reader.id(operands[0]).ok()?, at, element)
            }
            "scf.if" => {
                let mut side = |side: usize| {
                    self.term(op.blocks().get(side)?.ops().last()?.operand(number()?))
                };
                let sides = [side(0)?, side(1)?];
                self.branch(operands[0], sides)?
            }
            "arith.select" if let Some(test) = self.test(operands[0]) => {
                let (then, otherwise) = (self.term(operands[1])?, self.term(operands[2])?);
                test.choose(&mut self.body, then, otherwise)
            }
            "arith.cmpi" if operands[0].ty().is_index() => {
                let [yes, no] = [1, 0].map(|it| self.body.number(element, it));
                self.test(value)?.choose(&mut self.body, yes, no)
            }
            "arith.cmpi" | "arith.cmpf" => {
                let (x, y) = (self.term(operands[0])?, self.term(operands[1])?);
                self.body.compare(op.attr("predicate")?.int()?, x, y)
            }
            "arith.mulsi_extended" | "arith.mului_extended" if element.bits() <= 32 => {
                let extend =
                    if op.is("arith.mulsi_extended") { ScalarOp::ExtSI } else { ScalarOp::ExtUI };
                let factors = [self.term(operands[0])?, self.term(operands[1])?];
                let factors = factors.map(|it| self.body.apply_as(extend, &[it], Element::I64));
                let product = self.body.apply(ScalarOp::MulI, &factors);
                let half = self.body.apply_number(
                    ScalarOp::ShrUI,
                    product,
                    number()? as i64 * i64::from(element.bits()),
                );
                self.body.convert(half, element)
            }
            name => {
                let scalar = ScalarOp::from_spelling(name, None)?;
                let args: Vec<TermId> =
                    operands.iter().map(|&arg| self.term(arg)).collect::<Option<_>>()?;
                self.body.apply_as(scalar, &args, element)
            }
        };
        self.terms.insert(value, id);
        Some(id)
    }

    /// Only the side that is taken may load, so the condition must be made of tests of indices.
    fn branch(&mut self, condition: Value<'c>, [then, otherwise]: [TermId; 2]) -> Option<TermId> {
        if let Some(test) = self.test(condition) {
            return Some(test.choose(&mut self.body, then, otherwise));
        }
        let op = condition.defining_op()?;
        let [left, right] = op.operands()[..] else { return None };
        let sides = match op.name().as_str() {
            "arith.andi" => [self.branch(right, [then, otherwise])?, otherwise],
            "arith.ori" => [then, self.branch(right, [then, otherwise])?],
            "arith.xori" if right.size().is_some_and(|it| it != 0) => [otherwise, then],
            _ => return None,
        };
        self.branch(left, sides)
    }

    fn test(&mut self, value: Value<'c>) -> Option<Test> {
        let op = value.defining_op()?;
        let [left, right] = op.operands()[..] else { return None };
        match op.name().as_str() {
            "arith.andi" => self.test(left)?.and(self.test(right)?),
            "arith.xori" if right.size().is_some_and(|it| it != 0) => {
                Some(self.test(left)?.negated())
            }
            "arith.cmpi" if left.ty().is_index() => {
                let ahead = self.index(left)? - self.index(right)?;
                let predicate = op.attr("predicate")?.int()?;
                let indices = match predicate {
                    0 | 1 => vec![&ahead * -1, ahead],
                    2 => vec![ahead * -1 - 1],
                    3 => vec![ahead * -1],
                    4 => vec![ahead - 1],
                    5 => vec![ahead],
                    _ => return None,
                };
                Some(Test { indices, is_negated: predicate == 1 })
            }
            _ => None,
        }
    }

    fn index(&mut self, value: Value<'c>) -> Option<Index> {
        if let Some(size) = value.size().or(self.reader.counters.get(&value).copied()) {
            return Some(size.into());
        }
        let op = value.defining_op()?;
        match op.name().as_str() {
            "linalg.index" => self.loops.get(op.attr("dim")?.int()? as usize).cloned(),
            "arith.index_cast" => {
                let value = self.term(op.operand(0))?;
                Some(self.body.index_below(value, self.extent(value)?))
            }
            _ => self.arithmetic(op),
        }
    }

    /// A size that a pattern has rewritten has lost its name, and is worked out from its operands.
    fn arithmetic(&mut self, op: Op<'c>) -> Option<Index> {
        let x: Vec<Index> =
            op.operands().into_iter().map(|it| self.index(it)).collect::<Option<_>>()?;
        let divisor = |by: &Index| by.as_size().filter(|size| size.is_at_least(1));
        Some(match (op.name().as_str(), &x[..]) {
            ("affine.apply", _) => {
                op.attr("map").and_then(|map| Attr::affine_map(map, &x))?.pop()?
            }
            ("arith.addi", [a, b]) => a + b,
            ("arith.subi", [a, b]) => a - b,
            ("arith.muli", [a, b]) => {
                b.as_size().map(|b| a * b).or_else(|| Some(b * a.as_size()?))?
            }
            ("arith.floordivsi", [a, by]) => a.quotient(divisor(by)?),
            ("arith.remui", [a, by]) => a.remainder(divisor(by)?),
            ("arith.minsi", [a, b]) => a.as_size()?.min(b.as_size()?).into(),
            ("arith.maxsi", [a, b]) => a.as_size()?.max(b.as_size()?).into(),
            ("math.ctlz", [a]) => (-a.as_size()?.log2_floor() + 63).into(),
            _ => return None,
        })
    }

    /// The range of an integer that `Body::index` has clamped.
    fn extent(&self, value: TermId) -> Option<Size> {
        match self.body.term(value) {
            Term::Apply { op: ScalarOp::TruncI, args } => self.extent(args[0]),
            Term::Apply { op: ScalarOp::MinUI, args } => Some(self.size(args[1])? + 1),
            _ => None,
        }
    }

    /// The reverse of `Body::size`.
    fn size(&self, value: TermId) -> Option<Size> {
        match self.body.term(value) {
            Term::Constant(value) => Some(value.as_int().into()),
            Term::Position(index) => index.as_size(),
            Term::Apply { op: ScalarOp::ExtSI, args } => self.size(args[0]),
            _ => None,
        }
    }
}
