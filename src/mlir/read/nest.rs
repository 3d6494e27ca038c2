//! Reads a `linalg.generic` of the form that `write_nest` gives.

use std::collections::HashMap;

use melior::ir::TypeLike;

use super::{Reader, signless_type};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::graph::size::Size;
use crate::mlir::{Attr, Op, Value, describe_element};

pub fn read_nest<'c>(reader: &Reader<'c>, op: Op<'c>) -> Result<Nest> {
    try_read(reader, op).ok_or_else(|| Error::unsupported("this form of linalg.generic"))
}

fn try_read<'c>(reader: &Reader<'c>, op: Op<'c>) -> Option<Nest> {
    let [result] = op.results()[..] else { return None };
    op.is("linalg.generic").then_some(())?;
    let ty = signless_type(result).ok()?;
    let (operands, maps) = (op.operands(), op.attr("indexing_maps")?.list()?);
    let (rank, loop_count) = (ty.shape.len(), op.attr("iterator_types")?.list()?.len());

    let mut extents = vec![Size::Fixed(1); loop_count];
    for (operand, map) in operands.iter().zip(&maps) {
        let axes = map.plain_dimensions(loop_count)?;
        for (axis, size) in axes.into_iter().zip(signless_type(*operand).ok()?.shape) {
            axis.into_iter().for_each(|axis| extents[axis] = size);
        }
    }
    if maps.last()?.plain_dimensions(loop_count)? != (0..rank).map(Some).collect::<Vec<_>>() {
        return None;
    }

    let block = op.blocks()[0];
    let (args, yielded) = (block.args(), block.ops().last()?.operand(0));
    let loops = Index::loops(&extents);
    let mut scalars =
        Scalars { reader, loops: &loops, body: Body::default(), terms: HashMap::new() };
    for ((operand, map), arg) in operands.iter().zip(&maps).zip(&args).take(args.len() - 1) {
        // An operand that only gives a window its shape has no tensor.
        if let Ok(tensor) = reader.id(*operand) {
            let element = reader.tensors[tensor].ty.element;
            let load = scalars.body.load(tensor, map.affine_map(&loops)?, element);
            scalars.terms.insert(*arg, load);
        }
    }

    let (value, operation) = if loop_count > rank {
        let combine = yielded.defining_op()?;
        let combiner = ScalarOp::from_spelling(&combine.name(), None)?;
        let start = reader.tensors.try_nest(reader.id(*operands.last()?).ok()?)?.as_splat()?;
        let [mut sum, mut value] = combine.operands()[..] else { return None };
        if value == *args.last()? {
            (sum, value) = (value, sum);
        }
        if sum != *args.last()? || start != combiner.identity(ty.element)? {
            return None;
        }
        (value, Operation::reduce(&extents[rank..], combiner))
    } else {
        (yielded, Operation::Map)
    };
    let root = scalars.term(value)?;
    Some(scalars.body.finish(root, ty.shape, operation))
}

/// The body of a sweep at its first point, where even a scan's combines.
pub fn read_combiner<'c>(
    reader: &Reader<'c>,
    op: Op<'c>,
    identity: Vec<Scalar>,
) -> Option<Combiner> {
    let (block, count) = (op.blocks()[0], op.attr("iterator_types")?.list()?.len());
    let (loops, mut is_read) = (vec![Index::from(0); count], false);
    let combiner = Combiner::new(identity, |body, earlier, later| {
        let terms = block.args().into_iter().zip([later, earlier].concat()).collect();
        let mut scalars = Scalars { reader, loops: &loops, body: std::mem::take(body), terms };
        let yielded = block.ops().last().map(|end| end.operands()).unwrap_or_default();
        let results: Option<Vec<TermId>> = yielded.into_iter().map(|it| scalars.term(it)).collect();
        (*body, is_read) = (scalars.body, results.is_some());
        results.unwrap_or_default()
    });
    (is_read && combiner.is_well_formed()).then_some(combiner)
}

fn divisor(value: Value) -> Option<Size> {
    value.size().filter(|size| size.is_at_least(1))
}

struct Scalars<'a, 'c> {
    reader: &'a Reader<'c>,
    loops: &'a [Index],
    body: Body,
    terms: HashMap<Value<'c>, TermId>,
}

impl<'c> Scalars<'_, 'c> {
    fn term(&mut self, value: Value<'c>) -> Option<TermId> {
        if let Some(id) = self.terms.get(&value) {
            return Some(*id);
        }
        let op = value.defining_op().filter(|_| !value.ty().is_index())?;
        let (operands, element) = (op.operands(), describe_element(value.ty())?);
        let id = match op.name().as_str() {
            "arith.constant" => self.body.constant(op.attr("value")?.scalar()?),
            "arith.index_cast" if element == Element::I32 => {
                let index = self.index(operands[0])?;
                self.body.position(index)
            }
            "tensor.extract" => {
                let at =
                    operands[1..].iter().map(|&index| self.index(index)).collect::<Option<_>>()?;
                self.body.load(self.reader.id(operands[0]).ok()?, at, element)
            }
            "scf.if" if op.results().len() == 1 => {
                let when = self.conditions(operands[0])?;
                let mut side = |side: usize| self.term(op.blocks()[side].ops().last()?.operand(0));
                let (then, otherwise) = (side(0)?, side(1)?);
                self.body.choose(when, then, otherwise)
            }
            "arith.cmpi" | "arith.cmpf" => {
                let (x, y) = (self.term(operands[0])?, self.term(operands[1])?);
                self.body.compare(op.attr("predicate")?.int()?, x, y)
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

    fn index(&mut self, value: Value<'c>) -> Option<Index> {
        let op = value.defining_op()?;
        if let Some(size) = value.size() {
            return Some(size.into());
        }
        let operands = op.operands();
        match op.name().as_str() {
            "arith.addi" => Some(self.index(operands[0])? + self.index(operands[1])?),
            "arith.muli" => Some(self.index(operands[0])? * operands[1].size()?),
            "arith.floordivsi" => Some(self.index(operands[0])?.quotient(divisor(operands[1])?)),
            "arith.remui" => Some(self.index(operands[0])?.remainder(divisor(operands[1])?)),
            "linalg.index" => self.loops.get(op.attr("dim")?.int()? as usize).cloned(),
            "affine.apply" => {
                let dims = op.operands().into_iter().map(|dim| self.index(dim));
                op.attr("map")?.affine_map(&dims.collect::<Option<Vec<_>>>()?)?.pop()
            }
            "arith.index_cast" => {
                let value = self.term(op.operand(0))?;
                Some(self.body.index_below(value, self.extent(value)?))
            }
            _ => None,
        }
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

    /// Indices that are all at least zero where `test` is true.
    fn conditions(&mut self, test: Value<'c>) -> Option<Vec<Index>> {
        let op = test.defining_op()?;
        let [left, right] = op.operands()[..] else { return None };
        match ScalarOp::from_spelling(&op.name(), op.attr("predicate").and_then(Attr::int))? {
            ScalarOp::And => Some([self.conditions(left)?, self.conditions(right)?].concat()),
            ScalarOp::GeI => Some(vec![self.index(left)? - self.index(right)?]),
            _ => None,
        }
    }
}
