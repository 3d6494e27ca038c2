//! Joins the products of one input with several weights, such as attention's three projections, into
//! one product with the weights side by side. Biases and casts that follow them all are joined too.
//!
//! Constants are copied together. Among arguments the column chooses, and each tile loads from its own.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::evaluate::evaluate;
use super::simplify::simplify_block;
use super::unpack::kept;
use crate::error::Result;
use crate::graph::body::Body;
use crate::graph::contraction::factors;
use crate::graph::gemv::{Gemv, ROOMY};
use crate::graph::index::{Index, compose, shifted};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::size::Size;
use crate::graph::weights::Weights;
use crate::graph::{Graph, Step, TensorId, TensorType, Tensors, build};
use crate::layout::tiling::PIECE_ROWS;
use crate::mlir::Op;
use crate::session::Session;

const MOST_SIBLINGS: usize = 8;

/// Nests of one kind, one for each sibling. Their last axis is the columns.
type Stage = Vec<TensorId>;

pub fn merge_siblings<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite_if(module, |graph| {
        let (readers, pinned) = (graph.readers(), graph.body.pinned());
        let weights = &mut *session.weights.borrow_mut();
        let (kept, Graph { tensors, body }) = (kept(graph, weights), graph);
        let apart = body.args.iter().chain(&kept).copied().filter(|_| session.machine.async_copy);
        let (args, mut found) = (apart.collect(), false);
        let mut merger = Merger { tensors, weights, readers, pinned, args, kept };
        body.rewrite(&mut |block| {
            let mut nests: Vec<TensorId> = block.steps.iter().filter_map(Step::as_nest).collect();
            let own: HashSet<TensorId> = nests.iter().copied().collect();
            // GEMVs share a kernel as they are.
            let is_gemv =
                |id: TensorId| Gemv::of(merger.tensors, &merger.tensors.nest(id)).is_some();
            nests.retain(|&id| session.machine.max_tensors < ROOMY || !is_gemv(id));
            let mut before: HashMap<TensorId, Vec<TensorId>> = HashMap::new();
            for family in merger.families(&nests) {
                let first = family[0];
                before.extend(merger.merge(family, &own).map(|new| (first, new)));
            }
            found |= !before.is_empty();
            block.put_before_nests(|id| before.remove(&id));
        });
        if found {
            simplify_block(tensors, body);
        }
        found
    })
}

struct Merger<'a> {
    tensors: &'a mut Tensors,
    weights: &'a mut Weights,
    readers: HashMap<TensorId, Vec<TensorId>>,
    pinned: HashSet<TensorId>,
    /// The weights that stay apart: arguments, and constants that are `kept` as they are stored.
    args: HashSet<TensorId>,
    kept: HashSet<TensorId>,
}

impl Merger<'_> {
    /// The loads of weights that differ from column to column, and not from row to row.
    fn slots(&self, nest: &Nest) -> Vec<TermId> {
        let last = nest.shape.len() - 1;
        let is_slot = |&id: &TermId| match nest.term(id) {
            Term::Load { tensor, at } => {
                let is_argument = self.args.contains(tensor)
                    && nest.shape[last].alignment(PIECE_ROWS) == PIECE_ROWS
                    && nest.loads().filter(|load| load.0 == *tensor).count() == 1;
                let is_constant = self.tensors.data(*tensor, self.weights).is_some()
                    && !self.kept.contains(tensor);
                // Packed weights and their scales would grow.
                let needed: Size = nest.reduced().iter().chain([&nest.shape[last]]).product();
                (is_argument || is_constant)
                    && needed.is_at_most(self.tensors[*tensor].ty.count())
                    && !at.iter().any(Index::is_computed)
                    && (0..=last).all(|axis| nest.depends_on(id, axis) == (axis == last))
            }
            _ => false,
        };
        (0..nest.terms.len()).filter(is_slot).collect()
    }

    /// The nest without what may differ among siblings: its columns, its slots, and the `previous`
    /// nest that it reads. That one must have the same elements in the same order.
    fn pattern(&self, id: TensorId, previous: Option<TensorId>) -> Option<Nest> {
        let mut nest = Nest::clone(&self.tensors.nest(id));
        let (last, columns) = (nest.shape.len().checked_sub(1)?, *nest.shape.last()?);
        let (slots, own) =
            (self.slots(&nest), Index::flatten(&Index::loops(&nest.shape), &nest.shape));
        let is_guarded = |tensor: TensorId| {
            nest.accesses().iter().any(|it| it.tensor == tensor && !it.guards.is_empty())
        };
        let mut terms = nest.terms.clone();
        for (number, (term, _)) in terms.iter_mut().enumerate() {
            match &*term {
                Term::Load { tensor, at } if slots.contains(&number) && !is_guarded(*tensor) => {
                    // Arguments must run the same way in memory.
                    let way = i64::from(self.tensors.position(*tensor, at).stride(last) == 1);
                    *term =
                        Term::Position(if self.args.contains(tensor) { 2 + way } else { 0 }.into())
                }
                Term::Load { tensor, at } if previous.is_some() => {
                    let is_previous = Some(*tensor) == previous
                        && self.tensors.shape(*tensor).last() == Some(&columns)
                        && self.tensors[*tensor].ty.count() == self.tensors[id].ty.count();
                    (is_previous && self.tensors.position(*tensor, at) == own).then_some(())?;
                    *term = Term::Position(1.into())
                }
                _ => (term.indices().is_empty() || !nest.depends_on(number, last)).then_some(())?,
            }
        }
        let is_fixed = nest.reduced().iter().chain([&columns]).all(|size| size.is_fixed());
        // Each sibling's columns must stay aligned for wide accesses.
        (is_fixed && columns.alignment(8) == 8).then_some(())?;
        (nest.terms, nest.shape[last]) = (terms, 0.into());
        Some(nest)
    }

    fn families(&self, nests: &[TensorId]) -> Vec<Stage> {
        let (mut families, mut open): (Vec<Stage>, HashMap<Nest, usize>) = Default::default();
        for &id in nests {
            if factors(&self.tensors.nest(id)).is_some()
                && let Some(pattern) = self.pattern(id, None)
                && !self.slots(&self.tensors.nest(id)).is_empty()
            {
                let number = open.entry(pattern).or_insert(families.len());
                if families.get(*number).is_none_or(|family| family.len() == MOST_SIBLINGS) {
                    *number = families.len();
                    families.push(Vec::new());
                }
                families[*number].push(id);
            }
        }
        families.retain(|family| family.len() > 1);
        families
    }

    /// The nests that follow each of a stage's alone, if they are alike.
    fn next(&self, stage: &Stage, own: &HashSet<TensorId>) -> Option<Stage> {
        let follower = |&id: &TensorId| {
            let [reader] = self.readers.get(&id)?[..] else { return None };
            let is_map = own.contains(&reader) && self.tensors.nest(reader).is_map();
            (is_map && !self.pinned.contains(&id)).then_some(())?;
            Some((reader, self.pattern(reader, Some(id))?))
        };
        let (next, patterns): (Stage, Vec<Nest>) =
            stage.iter().map(follower).collect::<Option<_>>()?;
        patterns.iter().all(|pattern| *pattern == patterns[0]).then_some(next)
    }

    /// Returns the new nests, of which the old ones are now slices.
    fn merge(&mut self, family: Stage, own: &HashSet<TensorId>) -> Option<Vec<TensorId>> {
        let mut stages = vec![family];
        while let Some(next) = self.next(&stages[stages.len() - 1], own) {
            stages.push(next);
        }
        // What would have been a sibling's epilogue now needs a kernel of its own.
        let (last, mut orphans) = (&stages[stages.len() - 1], HashSet::<TensorId>::new());
        for id in last {
            let is_epilogue = |reader: &&TensorId| {
                let nest = self.tensors.nest(**reader);
                nest.is_map()
                    && nest.loads().filter(|(tensor, _)| tensor == id).count() == 1
                    && self.tensors[**reader].ty.count() == self.tensors[*id].ty.count()
            };
            // With another reader, as in a rotary embedding, they go into that one's kernel anyway.
            let readers = self.readers.get(id).map_or(&[][..], Vec::as_slice);
            if readers.iter().all(|reader| is_epilogue(&reader)) {
                orphans.extend(readers);
            }
            orphans.extend(self.pinned.get(id));
        }
        (orphans.len() + 1 < last.len()).then_some(())?;

        let mut new: Vec<TensorId> = Vec::new();
        for stage in &stages {
            let nest = self.joined(stage, new.last().copied());
            let id = self.tensors.add_nest(nest, Vec::new());
            stage.iter().for_each(|&old| self.tensors.absorb_origins(id, old));
            new.push(id);
        }
        for (stage, &whole) in stages.iter().zip(&new) {
            let mut start = Size::Fixed(0);
            for &id in stage {
                let shape = self.tensors.shape(id).to_vec();
                let (mut at, last) = (Index::loops(&shape), shape.len() - 1);
                (at[last], start) = (&at[last] + start, start + shape[last]);
                let slice = self.tensors.view(whole, at, &shape);
                self.tensors.set_nest(id, slice);
                self.tensors[id].origins.clear();
            }
        }
        Some(new)
    }

    fn joined(&mut self, stage: &Stage, previous: Option<TensorId>) -> Nest {
        let nests: Vec<Rc<Nest>> = stage.iter().map(|&id| self.tensors.nest(id)).collect();
        let (mut nest, slots) = (Nest::clone(&nests[0]), self.slots(&nests[0]));
        let last = nest.shape.len() - 1;
        nest.shape[last] = nests.iter().fold(0.into(), |sum: Size, it| sum + it.shape[last]);
        let loops = Index::loops(&nest.extents());
        let mut chosen = HashMap::new();
        for (number, (term, _)) in nest.terms.iter_mut().enumerate() {
            if let Term::Load { tensor, .. } = term
                && slots.contains(&number)
                && self.args.contains(tensor)
            {
                chosen.insert(*tensor, number);
            } else if slots.contains(&number) {
                let at = [&loops[last + 1..], &loops[last..=last]].concat();
                *term = Term::Load { tensor: self.side_by_side(&nests, number), at };
            } else if let (Term::Load { .. }, Some(tensor)) = (&term, previous) {
                let position = Index::flatten(&loops, &nest.shape);
                *term = Term::Load { tensor, at: position.unflatten(self.tensors.shape(tensor)) };
            }
        }
        nest.with_loads(|body, tensor, at, element| match chosen.get(&tensor) {
            Some(&slot) => one_of(body, &nests, slot, &loops),
            None => body.load(tensor, at, element),
        })
    }

    /// A constant with the values of a slot in all siblings. Its axes are the depth and the columns.
    fn side_by_side(&mut self, nests: &[Rc<Nest>], slot: TermId) -> TensorId {
        let (last, depth) = (nests[0].shape.len() - 1, nests[0].reduced());
        let part = |nest: &Rc<Nest>| {
            let Term::Load { tensor, at } = nest.term(slot) else {
                unreachable!("slots are loads")
            };
            let view =
                build(&[depth, &nest.shape[last..]].concat(), Operation::Map, |body, loops| {
                    let (inner, column) = loops.split_at(depth.len());
                    let point = [&vec![Index::from(0); last], column, inner].concat();
                    body.load(*tensor, compose(at, &point), nest.terms[slot].1)
                });
            let data = self.tensors.data(*tensor, self.weights).map(|data| (*tensor, data));
            evaluate(self.tensors, &view, &data.into_iter().collect())
        };
        let parts: Vec<_> = nests.iter().map(part).collect();
        let lines = depth.iter().product::<Size>().fixed() as usize;
        let mut data = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for line in 0..lines {
            for part in &parts {
                data.extend_from_slice(&part[line * (part.len() / lines)..][..part.len() / lines]);
            }
        }
        let element = nests[0].terms[slot].1;
        let columns = (data.len() / lines / element.bytes()) as i64;
        let ty = TensorType { element, shape: [depth, &[columns.into()]].concat() };
        let definition = self.weights.define(&ty, data.into());
        self.tensors.add(ty, definition, Vec::new())
    }
}

/// The slot of whichever sibling has the column of this `point`.
fn one_of(body: &mut Body, nests: &[Rc<Nest>], slot: TermId, point: &[Index]) -> TermId {
    let last = nests[0].shape.len() - 1;
    let (own, columns) = (body.copy_term(&nests[0], slot, point), nests[0].shape[last].fixed());
    if nests.len() == 1 {
        return own;
    }
    let rest = one_of(body, &nests[1..], slot, &shifted(point, last, -columns));
    body.choose(vec![Index::from(columns - 1) - &point[last]], own, rest)
}
