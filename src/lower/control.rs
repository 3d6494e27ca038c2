//! Loops and branches, of TOSA and of SCF. All become a `While` or an `If` on tensors.

use super::Lowering;
use crate::error::{Error, Result};
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::{Block, Definition, Step, StepKind, TensorId};
use crate::mlir::{BlockRef, Op};

pub const OPERATIONS: [&str; 5] =
    ["tosa.while_loop", "tosa.cond_if", "scf.while", "scf.for", "scf.if"];

type Ids = Vec<TensorId>;

impl<'c> Lowering<'_, 'c> {
    /// Lowers the current operation, and returns its results.
    pub(super) fn control_flow(&mut self) -> Result<Ids> {
        let (op, inputs, regions) = (self.op, self.inputs.clone(), self.op.blocks());
        let written = self.written_in(op);
        if op.results().is_empty() && written.is_empty() {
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
            let before = self.values_of(&written);
            let branch = |region: Option<BlockRef<'c>>| {
                self.assign(&written, &before);
                self.scoped(&[], |l, _| {
                    let yielded =
                        region.map(|region| l.inline(region, &inputs[1..])).transpose()?;
                    Ok([yielded.unwrap_or_default(), l.values_of(&written)].concat())
                })
            };
            let blocks: Vec<Block> =
                [Some(first), second].into_iter().map(branch).collect::<Result<_>>()?;
            let results =
                [self.reader.given(&op.results(), &self.origins)?, self.fresh_like(&before)]
                    .concat();
            self.check(&inputs[..1], &[&blocks[0].results, &blocks[1].results], &results)?;
            let results = self.push(StepKind::If, vec![inputs[0]], results, blocks);
            return Ok(self.assign(&written, &results));
        }

        let second = second.expect("a loop has both regions");
        let forwarded = first.ops().last().map(|end| end.operands()).unwrap_or_default();
        if op.is("tosa.while_loop") || forwarded[1..] == first.args() {
            let test = |l: &mut Self, carried: &[TensorId]| {
                let mut yielded = l.inline(first, carried)?;
                yielded.truncate(if op.is("scf.while") { 1 } else { usize::MAX });
                Ok(yielded)
            };
            return self.repeat(inputs, test, |l, carried| l.inline(second, carried));
        }
        // This `scf.while` hands its body what the test computes, so the test moves to the body's
        // end, and its outcome is carried.
        let start = self.inline(first, &inputs)?;
        let round = |l: &mut Self, carried: &[TensorId]| {
            let next = l.inline(second, &carried[1..])?;
            l.inline(first, &next)
        };
        Ok(self.repeat(start, |_, carried| Ok(vec![carried[0]]), round)?.split_off(1))
    }

    fn counted_loop(&mut self, op: Op<'c>, body: BlockRef<'c>, inputs: &[TensorId]) -> Result<Ids> {
        if op.attr("unsignedCmp").is_some() {
            return Err(Error::unsupported("an scf.for with unsigned bounds"));
        }
        let (end, step) = (inputs[1], inputs[2]);
        let apply = |l: &mut Self, op: ScalarOp, args: [TensorId; 2]| {
            l.map(&[], |l, b, at| {
                let args = args.map(|id| l.load(b, id, at));
                b.apply(op, &args)
            })
        };
        let test = |l: &mut Self, carried: &[TensorId]| {
            Ok(vec![apply(l, ScalarOp::GtI, [end, carried[0]])?])
        };
        let round = |l: &mut Self, carried: &[TensorId]| {
            let values = l.inline(body, carried)?;
            Ok([vec![apply(l, ScalarOp::AddI, [carried[0], step])?], values].concat())
        };
        Ok(self.repeat([&inputs[..1], &inputs[3..]].concat(), test, round)?.split_off(1))
    }

    fn repeat(
        &mut self,
        start: Ids,
        test: impl FnOnce(&mut Self, &[TensorId]) -> Result<Ids>,
        round: impl FnOnce(&mut Self, &[TensorId]) -> Result<Ids>,
    ) -> Result<Ids> {
        let written = self.written_in(self.op);
        let start = [start, self.values_of(&written)].concat();
        let test = self.scoped(&start, |l, args| {
            let carried = l.assign(&written, args);
            let outcome = test(l, &carried)?;
            match l.values_of(&written) == args[carried.len()..] {
                true => Ok(outcome),
                false => Err(Error::unsupported("a write to a variable in a loop's condition")),
            }
        })?;
        let round = self.scoped(&start, |l, args| {
            let carried = l.assign(&written, args);
            Ok([round(l, &carried)?, l.values_of(&written)].concat())
        })?;
        self.check(&test.results, &[&round.results], &start)?;
        let results = self.fresh_like(&start);
        let results = self.push(StepKind::While, start, results, vec![test, round]);
        Ok(self.assign(&written, &results))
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

    fn check(
        &self,
        test: &[TensorId],
        yielded: &[&[TensorId]],
        results: &[TensorId],
    ) -> Result<()> {
        let types =
            |ids: &[TensorId]| ids.iter().map(|&id| &self.tensors()[id].ty).collect::<Vec<_>>();
        let is_bool =
            matches!(types(test)[..], [ty] if ty.element == Element::I1 && ty.count() == 1);
        self.require(is_bool, "the condition must be one i1")?;
        self.require(
            yielded.iter().all(|ids| types(ids) == types(results)),
            "its regions must yield the types of its results",
        )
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
