//! The scalar code inside a `linalg` or `tensor` operation, as terms of a nest.

use std::collections::HashMap;

use super::assertions::Failure;
use super::{Lowering, arithmetic, symbolic, widen};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::graph::size::{Size, Witnesses};
use crate::mlir::{Attr, BlockRef, Dense, Op, Value, declared};

/// What may stand in a region besides arithmetic and `tensor.extract`.
pub const OPERATIONS: [&str; 3] = ["linalg.index", "linalg.yield", "tensor.yield"];

/// Keeps the recursion over a nest's terms shallow.
const OPERATION_LIMIT: usize = 500;

#[derive(Clone)]
struct Known {
    term: TermId,
    /// The same value, if it follows from position and shapes alone.
    index: Option<Index>,
}

fn op_constant(value: Value) -> Option<i64> {
    value.defining_op().filter(|op| op.is("arith.constant"))?.attr("value")?.int()
}

fn is_single(value: Value) -> bool {
    declared(value.ty()).is_ok_and(|ty| ty.shape.is_some_and(|shape| shape.is_empty()))
}

pub struct Region<'a, 'l, 'c> {
    l: &'a Lowering<'l, 'c>,
    pub body: &'a mut Body,
    /// What `linalg.index` gives.
    loops: &'a [Index],
    /// What cannot be 0 where the region runs.
    witnesses: Witnesses,
    known: HashMap<Value<'c>, Known>,
    /// One for each assertion that has run.
    pub failures: Vec<Failure<'c>>,
}

impl<'a, 'l, 'c> Region<'a, 'l, 'c> {
    pub fn new(l: &'a Lowering<'l, 'c>, body: &'a mut Body, loops: &'a [Index]) -> Self {
        let witnesses = loops.iter().flat_map(Index::witnesses).collect();
        Region { l, body, loops, witnesses, known: HashMap::new(), failures: Vec::new() }
    }

    pub fn set(&mut self, value: Value<'c>, term: TermId) {
        let constant = self.body.as_constant(term).filter(|value| !value.element.is_float());
        let index = constant.map(|value| value.as_int().into());
        self.known.insert(value, Known { term: widen(self.body, term), index });
    }

    pub fn set_index(&mut self, value: Value<'c>, index: Index) {
        let term = match index.as_size() {
            Some(size) => super::scalars::exact(self.body, size),
            None => {
                let position = self.body.position(index.clone());
                self.body.convert(position, Element::I64)
            }
        };
        self.known.insert(value, Known { term, index: Some(index) });
    }

    /// A value of the region or from around it. A 16-bit float comes widened.
    pub fn term(&mut self, value: Value<'c>) -> Result<TermId> {
        Ok(self.get(value)?.term)
    }

    fn get(&mut self, value: Value<'c>) -> Result<Known> {
        if let Some(known) = self.known.get(&value) {
            return Ok(known.clone());
        }
        let id = self.l.reader.id(value)?;
        if !self.l.shape(id).is_empty() {
            return Err(Error::unsupported("an operation on whole tensors inside scalar code"));
        }
        let term = self.l.load(self.body, id, &[]);
        let index = self.l.size(id).map(|size| self.here(size).into());
        Ok(Known { term: widen(self.body, term), index })
    }

    /// A size from around the region. Exporters add up again what a loop's extent is the sum of.
    fn here(&self, size: Size) -> Size {
        let is_extent = |own: &Size| own.witnesses().is_subset(&self.witnesses);
        let extent = (size.terms().len() > 1).then(|| size.to_dimension()).filter(is_extent);
        extent.unwrap_or_else(|| size.given(&self.witnesses))
    }

    /// Runs a block whose arguments are set, and returns what it yields.
    pub fn run(&mut self, block: BlockRef<'c>) -> Result<Vec<Value<'c>>> {
        let ops = block.ops();
        let Some((end, ops)) = ops.split_last() else { return Ok(Vec::new()) };
        for &op in ops {
            if self.known.len() > OPERATION_LIMIT {
                let name = self.l.op.name();
                return Err(Error::over_limit(format!(
                    "'{name}' has over {OPERATION_LIMIT} values"
                )));
            }
            self.operation(op).map_err(|error| error.or_at(op.place()))?;
        }
        Ok(end.operands())
    }

    fn operation(&mut self, op: Op<'c>) -> Result<()> {
        let operands = op.operands();
        match op.name().as_str() {
            "cf.assert" => {
                let Known { term, index } = self.get(operands[0])?;
                if index != Some(1.into()) {
                    let fails = self.body.apply_number(ScalarOp::Xor, term, 1);
                    self.failures.push(Failure { assertion: op, fails });
                }
            }
            "arith.constant" if let Some(value) = op.attr("value").and_then(Attr::scalar) => {
                let term = self.body.constant(value);
                self.set(op.result(), term);
            }
            // StableHLO's passes wrap scalars in tensors of rank 0.
            "arith.constant"
                if is_single(op.result())
                    && let Some(Dense::Splat(value)) = op.attr("value").and_then(Attr::dense) =>
            {
                let term = self.body.constant(value);
                self.set(op.result(), term);
            }
            "tensor.from_elements" if is_single(op.result()) => self.forward(op)?,
            "tensor.extract" if self.known.contains_key(&operands[0]) => self.forward(op)?,
            super::layout::CONVERSION => {
                super::layout::check_conversion(op)?;
                self.forward(op)?;
            }
            "linalg.index" => {
                let index = self.loops.get(op.get("dim", Attr::int)? as usize).cloned();
                self.set_index(op.result(), index.ok_or_else(|| self.l.invalid("no such loop"))?);
            }
            "tensor.dim" => {
                let shape = self.l.shape(self.l.reader.id(operands[0])?);
                let axis = self.get(operands[1])?.index.and_then(|axis| axis.as_constant());
                let size = axis.and_then(|axis| shape.get(axis as usize));
                let length = size.ok_or_else(|| self.l.depends_on_data())?.length();
                self.set_index(op.result(), length.given(&self.witnesses).into());
            }
            "tensor.extract" => {
                let (tensor, mut at) = (self.l.reader.id(operands[0])?, Vec::new());
                self.l.require(self.l.shape(tensor).len() == operands.len() - 1, "wrong rank")?;
                for (&position, size) in operands[1..].iter().zip(self.l.shape(tensor)) {
                    let Known { term, index } = self.get(position)?;
                    // Under a branch a look-up may never run.
                    if let Some(place) =
                        op_constant(position).filter(|_| op.parent() == Some(self.l.op))
                    {
                        self.l.check_index(place, size)?;
                    }
                    let plain = index.filter(|index| index.is_within(index.beside(size)));
                    at.push(plain.unwrap_or_else(|| self.body.index(term, size)));
                }
                let term = self.l.load(self.body, tensor, &at);
                self.set(op.result(), term);
            }
            // No load leaves its tensor and nothing traps, so both sides may run.
            "scf.if" => {
                let test = self.term(operands[0])?;
                let (mut sides, opposite) =
                    (Vec::new(), self.body.apply_number(ScalarOp::Xor, test, 1));
                for (side, is_taken) in op.blocks().into_iter().zip([test, opposite]) {
                    let earlier = self.failures.len();
                    sides.push(self.run(side)?);
                    for Failure { fails, .. } in &mut self.failures[earlier..] {
                        *fails = self.body.apply(ScalarOp::And, &[*fails, is_taken]);
                    }
                }
                for (i, result) in op.results().into_iter().enumerate() {
                    let choices = [test, self.term(sides[0][i])?, self.term(sides[1][i])?];
                    let term = self.body.apply(ScalarOp::Select, &choices);
                    self.set(result, term);
                }
            }
            name if arithmetic::handles(name) => self.compute(op)?,
            name => return Err(Error::unsupported(format!("operation '{name}' in scalar code"))),
        }
        Ok(())
    }

    fn forward(&mut self, op: Op<'c>) -> Result<()> {
        let known = self.get(op.operand(0))?;
        self.known.insert(op.result(), known);
        Ok(())
    }

    fn compute(&mut self, op: Op<'c>) -> Result<()> {
        let x: Vec<Known> =
            op.operands().into_iter().map(|x| self.get(x)).collect::<Result<_>>()?;
        let indices: Option<Vec<Index>> = x.iter().map(|x| x.index.clone()).collect();
        let index =
            indices.filter(|_| op.results().len() == 1).and_then(|it| symbolic::apply(op, &it));
        let terms: Vec<TermId> = x.iter().map(|x| x.term).collect();
        if let [first, second] = op.results()[..] {
            for (number, result) in [first, second].into_iter().enumerate() {
                let term = arithmetic::apply(self.body, op, &terms, number)?;
                self.set(result, term);
            }
            return Ok(());
        }
        let term = arithmetic::apply(self.body, op, &terms, 0)?;
        self.set(op.result(), term);
        self.known.entry(op.result()).and_modify(|own| own.index = index.or(own.index.take()));
        Ok(())
    }
}
