//! The one routine that answers "the value of this nest at these points".
//!
//! It works on several points, the lanes, at once, so that neighbours share one wide load.

use std::collections::HashMap;

use super::kernel::{Condition, Kernel};
use crate::graph::TensorId;
use crate::graph::index::{Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::size::Size;
use crate::mlir::Value;

/// A thread's points of the kernel's domain, and what is already known at them.
#[derive(Clone, Default)]
pub struct Site<'c> {
    pub points: Vec<Vec<Index>>,
    /// Where this fails the points are stand-ins, and nothing is loaded.
    pub mask: Condition,
    /// A value for each lane, of the kernel's own nests.
    pub members: HashMap<TensorId, Vec<Value<'c>>>,
    /// Likewise for loads that came through shared memory.
    pub staged: HashMap<(TensorId, Vec<Index>), Vec<Value<'c>>>,
    /// Likewise for terms of the one nest that is evaluated here.
    pub terms: HashMap<TermId, Vec<Value<'c>>>,
    /// Likewise for that nest's arguments.
    pub arguments: Vec<Vec<Value<'c>>>,
}

impl<'c> Site<'c> {
    pub fn new(points: impl IntoIterator<Item = Vec<Index>>) -> Site<'c> {
        Site { points: points.into_iter().collect(), ..Site::default() }
    }

    /// In each lane, the condition of the choice that is the nest's root.
    pub fn conditions(&self, k: &mut Kernel<'_, 'c>, nest: &Nest) -> Vec<Condition> {
        let lanes: Vec<usize> = (0..self.points.len()).collect();
        let mut evaluator = Evaluator { site: self, nest, known: HashMap::new() };
        evaluator.indices(k, nest.term(nest.root()), &lanes)
    }

    /// A term's value in each lane.
    pub fn evaluate(&self, k: &mut Kernel<'_, 'c>, nest: &Nest, term: TermId) -> Vec<Value<'c>> {
        let lanes: Vec<usize> = (0..self.points.len()).collect();
        let known = self.terms.iter().flat_map(|(&id, values)| {
            values.iter().enumerate().map(move |(lane, &value)| ((id, lane), value))
        });
        Evaluator { site: self, nest, known: known.collect() }.values(k, term, &lanes)
    }
}

#[derive(Clone)]
struct Evaluator<'a, 'c> {
    site: &'a Site<'c>,
    nest: &'a Nest,
    known: HashMap<(TermId, usize), Value<'c>>,
}

impl<'c> Evaluator<'_, 'c> {
    fn values(&mut self, k: &mut Kernel<'_, 'c>, id: TermId, lanes: &[usize]) -> Vec<Value<'c>> {
        if let Some(values) =
            lanes.iter().map(|&lane| self.known.get(&(id, lane)).copied()).collect()
        {
            return values;
        }
        let (term, element) = &self.nest.terms[id];
        let values: Vec<Value> = match term {
            Term::Constant(value) => vec![k.scalar(*value); lanes.len()],
            Term::Argument(number) => {
                lanes.iter().map(|&lane| self.site.arguments[*number][lane]).collect()
            }
            Term::Tuple(_) => unreachable!("an operation evaluates its parts"),
            Term::Position(_) => {
                self.indices(k, term, lanes).iter().map(|at| k.index(&at[0])).collect()
            }
            Term::Load { tensor, at } => {
                match self
                    .site
                    .members
                    .get(tensor)
                    .or_else(|| self.site.staged.get(&(*tensor, at.clone())))
                {
                    Some(values) => lanes.iter().map(|&lane| values[lane]).collect(),
                    None => {
                        let points = self.indices(k, term, lanes);
                        let positions: Vec<Index> =
                            points.iter().map(|at| k.tensors.position(*tensor, at)).collect();
                        k.load(*tensor, &positions, &self.site.mask)
                    }
                }
            }
            Term::Apply { op, args } => {
                let args: Vec<Vec<Value>> =
                    args.iter().map(|&arg| self.values(k, arg, lanes)).collect();
                let apply = |i: usize| {
                    k.apply(*op, &args.iter().map(|arg| arg[i]).collect::<Vec<_>>(), *element)
                };
                (0..lanes.len()).map(apply).collect()
            }
            Term::Choose { then, otherwise, .. } => {
                // Lanes with one condition share a branch, and so their wide loads.
                let (conditions, mut values) = (self.indices(k, term, lanes), Vec::new());
                for alike in conditions.chunk_by(|a, b| a == b) {
                    let lanes = &lanes[values.len()..][..alike.len()];
                    let side = |term: TermId| {
                        let mut branch = self.clone();
                        move |k: &mut Kernel<'_, 'c>| branch.values(k, term, lanes)
                    };
                    values.extend(k.choose(
                        &alike[0],
                        &vec![*element; lanes.len()],
                        side(*then),
                        side(*otherwise),
                    ));
                }
                values
            }
        };
        self.known.extend(lanes.iter().map(|&lane| (id, lane)).zip(values.iter().copied()));
        values
    }

    /// The term's indices in each lane.
    fn indices(&mut self, k: &mut Kernel<'_, 'c>, term: &Term, lanes: &[usize]) -> Vec<Vec<Index>> {
        for id in term.index_terms() {
            self.values(k, id, lanes);
        }
        let is_choice = matches!(term, Term::Choose { .. });
        let mut in_lane = |lane: usize| {
            let mut value = |var: Var, extent: Size| match var {
                Var::Loop(axis) => self.site.points[lane][axis].clone(),
                Var::Term(id) => k.register(self.known[&(id, lane)], extent),
                Var::Register(_) => Index::var(var, extent),
            };
            let indices = term.indices().iter().map(|index| index.substitute(&mut value));
            indices.map(|index| if is_choice { coarsened(index) } else { index }).collect()
        };
        lanes.iter().map(|&lane| in_lane(lane)).collect()
    }
}

/// `4 * i + lane >= 0` is the same test in every lane; dividing through shows it.
fn coarsened(test: Index) -> Index {
    let factor = test.terms().iter().fold(Size::Fixed(0), |factor, (_, scale)| factor.gcd(scale));
    if factor.is_fixed() && factor.is_at_least(2) { test.quotient(factor) } else { test }
}
