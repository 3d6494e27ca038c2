//! Which results take the memory of an operand: an update's, a loop's, a branch's, or that of a map
//! which gives a variable or a carried tensor its next value.
//!
//! That is so where the block may write to the operand and nothing reads it later. Anywhere else the
//! result has memory of its own, which an update or a loop starts as a copy.

use std::collections::{HashMap, HashSet};

use crate::graph::{Block, Graph, Step, StepKind, TensorId, Tensors};
use crate::plan::in_place::{InPlace, Offer};

#[derive(Default)]
pub struct Reuse {
    /// For a result, the tensor whose memory it takes.
    pub earlier: HashMap<TensorId, TensorId>,
    /// The kernel functions that read an argument where they write their result, in every call.
    pub overwriting: HashMap<String, Vec<Offer>>,
}

impl Reuse {
    /// The function's last `variables` arguments get its last results.
    pub fn of(graph: &Graph, variables: usize, offers: &HashMap<String, Vec<Offer>>) -> Reuse {
        let Graph { tensors, body } = graph;
        let mut finder =
            Finder { tensors, offers, earlier: HashMap::new(), wishes: HashMap::new() };
        let pairs = body.args.iter().rev().zip(body.results.iter().rev()).take(variables);
        let homes: Vec<_> = pairs.map(|(&old, &new)| (old, new)).collect();
        finder.block(body, homes.iter().map(|home| home.0).collect(), &homes);

        // Calls share their kernel, so all must agree.
        let Finder { earlier, wishes, .. } = finder;
        let (mut reuse, mut calls) = (Reuse { earlier, ..Reuse::default() }, HashMap::new());
        body.walk(&mut |step| {
            if let StepKind::Call(name, _) = &step.kind {
                calls.entry(name).or_insert_with(Vec::new).push(step);
            }
        });
        for (name, steps) in calls {
            for &offer in steps[0].results.iter().filter_map(|id| wishes.get(id)) {
                if steps.iter().all(|step| wishes.get(&step.results[offer.result]) == Some(&offer))
                {
                    let link =
                        |step: &&Step| (step.results[offer.result], step.operands[offer.operand]);
                    reuse.earlier.extend(steps.iter().map(link));
                    reuse.overwriting.entry(name.clone()).or_default().push(offer);
                }
            }
        }
        reuse
    }

    /// For each of the block's own results that takes another's memory, the first tensor to have that
    /// memory: one that the block makes, or one from outside it.
    pub fn firsts(&self, block: &Block) -> HashMap<TensorId, TensorId> {
        firsts(&self.earlier, block)
    }
}

fn firsts(earlier: &HashMap<TensorId, TensorId>, block: &Block) -> HashMap<TensorId, TensorId> {
    let mut firsts = HashMap::new();
    for result in block.steps.iter().flat_map(|step| &step.results) {
        if let Some(operand) = earlier.get(result) {
            firsts.insert(*result, *firsts.get(operand).unwrap_or(operand));
        }
    }
    firsts
}

/// The position of the last step that reads each tensor. The block's results are read after them all.
pub fn last_uses(tensors: &Tensors, block: &Block) -> HashMap<TensorId, usize> {
    let mut last_uses = HashMap::new();
    for (position, step) in block.steps.iter().enumerate() {
        last_uses.extend(step.inputs(tensors).into_iter().map(|id| (id, position)));
    }
    last_uses.extend(block.results.iter().map(|&id| (id, block.steps.len())));
    last_uses
}

struct Finder<'a> {
    tensors: &'a Tensors,
    offers: &'a HashMap<String, Vec<Offer>>,
    earlier: HashMap<TensorId, TensorId>,
    /// The calls that would save a copy, or most of their work, by overwriting, by their results.
    wishes: HashMap<TensorId, Offer>,
}

impl Finder<'_> {
    /// It may write to what it makes and to what is `owned`. Each of `homes` is a tensor, and the
    /// result that must end up in its memory.
    fn block(
        &mut self,
        block: &Block,
        mut owned: HashSet<TensorId>,
        homes: &[(TensorId, TensorId)],
    ) {
        let (last_uses, mut makers) = (last_uses(self.tensors, block), HashMap::new());
        owned.extend(block.steps.iter().flat_map(|step| &step.results));
        let ends_at = |id: TensorId, at: usize| owned.contains(&id) && last_uses[&id] == at;
        // Nothing else may read it while it changes.
        let is_free = |position: usize, operand: usize| {
            let (step, id) = (&block.steps[position], block.steps[position].operands[operand]);
            ends_at(id, position) && step.operands.iter().filter(|&&it| it == id).count() == 1
        };
        for (position, step) in block.steps.iter().enumerate() {
            makers.extend(step.results.iter().map(|&id| (id, position)));
            match &step.kind {
                StepKind::While(_) => self.repeat(step, |operand| is_free(position, operand)),
                StepKind::If => self.branch(step, |id| ends_at(id, position)),
                _ => self.call(step, |operand| is_free(position, operand)),
            }
        }

        let firsts = firsts(&self.earlier, block);
        let first = |id: TensorId| *firsts.get(&id).unwrap_or(&id);
        for &(home, result) in homes {
            let Some(&position) = makers.get(&first(result)) else { continue };
            let step = &block.steps[position];
            let saves_a_copy = |offer: &Offer| {
                offer.how == InPlace::Overwrite
                    && step.results[offer.result] == first(result)
                    && first(step.operands[offer.operand]) == home
                    && is_free(position, offer.operand)
            };
            let offer = self.offers_of(step).into_iter().find(saves_a_copy);
            self.wishes.extend(offer.map(|offer| (first(result), offer)));
        }
    }

    fn offers_of(&self, step: &Step) -> Vec<Offer> {
        let StepKind::Call(name, _) = &step.kind else { return Vec::new() };
        self.offers.get(name).cloned().unwrap_or_default()
    }

    fn call(&mut self, step: &Step, is_free: impl Fn(usize) -> bool) {
        for offer @ Offer { result, operand, how } in self.offers_of(step) {
            let (result, old) = (step.results[result], step.operands[operand]);
            if how == InPlace::Piece || (how == InPlace::Update && is_free(operand)) {
                self.earlier.insert(result, old);
            } else if how == InPlace::Patch && is_free(operand) {
                self.wishes.insert(result, offer);
            }
        }
    }

    fn repeat(&mut self, step: &Step, is_free: impl Fn(usize) -> bool) {
        let read_inside = Step { operands: Vec::new(), ..step.clone() }.inputs(self.tensors);
        for (number, (&start, &result)) in step.operands.iter().zip(&step.results).enumerate() {
            if is_free(number) && !read_inside.contains(&start) {
                self.earlier.insert(result, start);
            }
        }
        let [test, body] = [&step.blocks[0], &step.blocks[1]];
        self.block(test, HashSet::new(), &[]);
        let homes: Vec<_> = body.args.iter().copied().zip(body.results.iter().copied()).collect();
        self.block(body, body.args.iter().copied().collect(), &homes);
    }

    /// A result takes an outer tensor's memory if both sides leave it there.
    fn branch(&mut self, step: &Step, ends_here: impl Fn(TensorId) -> bool) {
        let mut owned: HashSet<TensorId> = step.inputs(self.tensors).into_iter().collect();
        owned.retain(|&id| ends_here(id));
        let mut sources = Vec::new();
        for side in &step.blocks {
            self.block(side, owned.clone(), &[]);
            let firsts = firsts(&self.earlier, side);
            let first = |id: &TensorId| *firsts.get(id).unwrap_or(id);
            sources.push(side.results.iter().map(first).collect::<Vec<_>>());
        }
        for ((&result, source), other) in step.results.iter().zip(&sources[0]).zip(&sources[1]) {
            if source == other && owned.remove(source) {
                self.earlier.insert(result, *source);
            }
        }
    }
}
