//! Loops and branches, of TOSA and of SCF. All become a `While` or an `If` on tensors.

use super::Lowering;
use super::assertions::asserts;
use crate::error::{Error, Result};
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::{Block, Definition, Step, StepKind, TensorId, TensorType};
use crate::mlir::{BlockRef, Op};

pub const OPERATIONS: [&str; 5] =
    ["tosa.while_loop", "tosa.cond_if", "scf.while", "scf.for", "scf.if"];

const WRONG_YIELD: &str = "its regions must yield the types of its results";

type Ids = Vec<TensorId>;

impl<'c> Lowering<'_, 'c> {
    /// Lowers the current operation, and returns its results.
    pub(super) fn control_flow(&mut self) -> Result<Ids> {
        let (op, inputs, regions) = (self.op, self.inputs.clone(), self.op.blocks());
        let written = self.written_in(op);
        if op.results().is_empty() && written.is_empty() && !asserts(op) {
            return Ok(Vec::new());
        }
        if op.is("scf.for") {
            return self.counted_loop(op, regions[0], &inputs);
        }
        // An `scf.if` with no results needs no `else`.
        let (first, second) = match regions[..] {
            [first, second] => (first, Some(second)),
            [first] if op.is("scf.if") => (first, None),
            _ => {
                return Err(self.invalid("it needs two regions of one block each"));
            }
        };
        if op.is("tosa.cond_if") || op.is("scf.if") {
            let (before, test) = (self.values_of(&written), self.condition(&inputs[..1])?);
            let mut blocks: Vec<Block> = Vec::new();
            for region in [Some(first), second] {
                self.assign(&written, &before);
                blocks.push(self.scoped(&[], |l, _| {
                    let yielded = region
                        .map(|region| l.inline_if_reached(region, &inputs[1..]))
                        .transpose()?;
                    let yielded = yielded.unwrap_or_default();
                    l.require(yielded.len() == op.results().len(), WRONG_YIELD)?;
                    let declared = yielded.into_iter().zip(op.results());
                    let declared =
                        declared.map(|(id, result)| l.as_declared(id, result, Some(WRONG_YIELD)));
                    let results =
                        [declared.collect::<Result<Ids>>()?, l.values_of(&written)].concat();
                    l.yielded(&results, blocks.first().map_or(&results, |first| &first.results))
                })?);
            }
            let results = self.fresh_like(&blocks[0].results);
            let results = self.push(StepKind::If, test, results, blocks);
            return Ok(self.assign(&written, &results));
        }

        let second = second.expect("a loop has both regions");
        let forwarded = first.ops().last().map(|end| end.operands()).unwrap_or_default();
        let (is_scf, variable) = (op.is("scf.while"), self.assertions.variable);
        // The condition, and then what the body takes.
        let test = |l: &mut Self, carried: &[TensorId]| {
            let mut yielded = l.inline(first, carried)?;
            let rest = if is_scf { yielded.split_off(1) } else { carried.to_vec() };
            Ok([l.condition(&yielded)?, rest].concat())
        };
        let test_writes = first.ops().into_iter().any(asserts)
            && written.iter().any(|&own| Some(own) == variable);
        if !test_writes && (!is_scf || forwarded[1..] == first.args()) {
            let test = |l: &mut Self, carried: &[TensorId]| {
                let holds = test(l, carried)?[0];
                l.while_none_failed(holds)
            };
            return self.repeat(inputs, test, |l, carried| l.inline_if_reached(second, carried));
        }
        // The test computes more than its outcome, so it moves to the body's end, and its outcome is
        // carried.
        let start = test(self, &inputs)?;
        let round = |l: &mut Self, carried: &[TensorId]| {
            let next = l.inline_if_reached(second, &carried[1..])?;
            test(l, &next)
        };
        Ok(self.repeat(start, |l, carried| l.while_none_failed(carried[0]), round)?.split_off(1))
    }

    fn counted_loop(&mut self, op: Op<'c>, body: BlockRef<'c>, inputs: &[TensorId]) -> Result<Ids> {
        if op.attr("unsignedCmp").is_some() {
            return Err(Error::unsupported("an scf.for with unsigned bounds"));
        }
        let (mut end, step) = (inputs[1], inputs[2]);
        let bounds = self.size(inputs[0]).zip(self.size(end));
        let runs = bounds.is_some_and(|(start, end)| (end - start).is_at_least(1));
        if inputs[..3].iter().any(|&id| self.size(id).is_none()) {
            end = self.end_unless_failed(inputs[0], end)?;
        }
        let apply = |l: &mut Self, op: ScalarOp, args: [TensorId; 2]| {
            l.map(&[], |l, b, at| {
                let args = args.map(|id| l.load(b, id, at));
                b.apply(op, &args)
            })
        };
        let test = |l: &mut Self, carried: &[TensorId]| apply(l, ScalarOp::GtI, [end, carried[0]]);
        let round = |l: &mut Self, carried: &[TensorId]| {
            let values =
                if runs { l.inline(body, carried) } else { l.inline_if_reached(body, carried) }?;
            Ok([vec![apply(l, ScalarOp::AddI, [carried[0], step])?], values].concat())
        };
        Ok(self.repeat([&inputs[..1], &inputs[3..]].concat(), test, round)?.split_off(1))
    }

    pub(super) fn repeat(
        &mut self,
        start: Ids,
        test: impl FnOnce(&mut Self, &[TensorId]) -> Result<TensorId>,
        round: impl FnOnce(&mut Self, &[TensorId]) -> Result<Ids>,
    ) -> Result<Ids> {
        let written = self.written_in(self.op);
        let start = [start, self.values_of(&written)].concat();
        let test = self.scoped(&start, |l, args| {
            let carried = l.assign(&written, args);
            let outcome = test(l, &carried)?;
            match l.values_of(&written) == args[carried.len()..] {
                true => Ok(vec![outcome]),
                false => Err(Error::unsupported("a write to a variable in a loop's condition")),
            }
        })?;
        let round = self.scoped(&start, |l, args| {
            let carried = l.assign(&written, args);
            let next = [round(l, &carried)?, l.values_of(&written)].concat();
            l.yielded(&next, args)
        })?;
        let results = self.fresh_like(&start);
        let results = self.push(StepKind::While(None), start, results, vec![test, round]);
        Ok(self.assign(&written, &results))
    }

    /// Lowers a block that a call may never reach.
    fn inline_if_reached(&mut self, block: BlockRef<'c>, args: &[TensorId]) -> Result<Ids> {
        let outer = std::mem::replace(&mut self.is_always_reached, false);
        let yielded = self.inline(block, args);
        self.is_always_reached = outer;
        yielded
    }

    /// A new block with arguments of the types of `like`, which `fill` gives its steps and results.
    fn scoped(
        &mut self,
        like: &[TensorId],
        fill: impl FnOnce(&mut Self, &[TensorId]) -> Result<Ids>,
    ) -> Result<Block> {
        let (args, outer) = (self.fresh_like(like), std::mem::take(&mut self.steps));
        let results = fill(self, &args)?;
        Ok(Block { args, results, steps: std::mem::replace(&mut self.steps, outer) })
    }

    fn condition(&mut self, test: &[TensorId]) -> Result<Ids> {
        const OTHERWISE: &str = "the condition must be one i1";
        let [test] = *test else { return Err(self.invalid(OTHERWISE)) };
        let shape = vec![1.into(); self.shape(test).len()];
        Ok(vec![self.conform(test, &TensorType { element: Element::I1, shape }, OTHERWISE)?])
    }

    /// What a region yields, in the types of `like`. Memory is planned before the program runs, so
    /// a shape cannot depend on the way that it takes.
    fn yielded(&mut self, ids: &[TensorId], like: &[TensorId]) -> Result<Ids> {
        const OTHERWISE: &str = "a shape that differs between its branches or rounds";
        let elements =
            |ids: &[TensorId]| ids.iter().map(|&id| self.element(id)).collect::<Vec<_>>();
        self.require(elements(ids) == elements(like), WRONG_YIELD)?;
        let name = self.op.name();
        let conform = |(&id, &like): (&TensorId, &TensorId)| {
            let ty = self.tensors()[like].ty.clone();
            self.conform(id, &ty, &format!("{OTHERWISE} is unsupported"))
                .map_err(|_| Error::unsupported(format!("'{name}' with {OTHERWISE}")))
        };
        ids.iter().zip(like).map(conform).collect()
    }

    pub(super) fn fresh_like(&mut self, like: &[TensorId]) -> Ids {
        let tensors = &mut self.reader.tensors;
        like.iter()
            .map(|&id| tensors.add(tensors[id].ty.clone(), Definition::Given, self.origins.clone()))
            .collect()
    }

    pub(super) fn push(
        &mut self,
        kind: StepKind,
        operands: Ids,
        results: Ids,
        blocks: Vec<Block>,
    ) -> Ids {
        self.steps.push(Step { kind, operands, results: results.clone(), blocks });
        results
    }
}
