//! The one routine that answers "the value of this nest at these points".
//!
//! It works on several points, the lanes, at once, so that neighbours share one wide load.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};

use super::kernel::{Condition, Kernel};
use super::memory::Buffer;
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
    /// Tensors that are in shared memory, whole.
    pub tables: HashMap<TensorId, Buffer<'c>>,
    /// A value for each lane, of terms of the one nest that is evaluated here.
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
        let mut evaluator = Evaluator { site: self, nest, wanted: &[], known: HashMap::new() };
        evaluator.indices(k, nest.term(nest.root()), &lanes)
    }

    /// A term's value in each lane.
    pub fn evaluate(&self, k: &mut Kernel<'_, 'c>, nest: &Nest, term: TermId) -> Vec<Value<'c>> {
        self.evaluate_all(k, nest, &[term]).remove(0)
    }

    /// Likewise for several. Those that make one choice share its branches, and so their loads.
    pub fn evaluate_all(
        &self,
        k: &mut Kernel<'_, 'c>,
        nest: &Nest,
        wanted: &[TermId],
    ) -> Vec<Vec<Value<'c>>> {
        let lanes: Vec<usize> = (0..self.points.len()).collect();
        let known = self.terms.iter().flat_map(|(&id, values)| {
            values.iter().enumerate().map(move |(lane, &value)| ((id, lane), value))
        });
        let mut evaluator = Evaluator { site: self, nest, wanted, known: known.collect() };
        wanted.iter().map(|&term| evaluator.values(k, term, &lanes)).collect()
    }
}

#[derive(Clone)]
struct Evaluator<'a, 'c> {
    site: &'a Site<'c>,
    nest: &'a Nest,
    wanted: &'a [TermId],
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
                        match self.site.tables.get(tensor) {
                            Some(&table) => {
                                positions.iter().flat_map(|it| k.read(table, it, 1)).collect()
                            }
                            None => k.load(*tensor, &positions, &self.site.mask),
                        }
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
            Term::Choose { .. } => return self.chosen(k, id, lanes),
        };
        self.known.extend(lanes.iter().map(|&lane| (id, lane)).zip(values.iter().copied()));
        values
    }

    fn chosen(&mut self, k: &mut Kernel<'_, 'c>, id: TermId, lanes: &[usize]) -> Vec<Value<'c>> {
        let (nest, own) = (self.nest, self.nest.term(id));
        let others =
            self.wanted.iter().copied().filter(|&it| it != id && self.wanted.contains(&id));
        let choice = |id: TermId| match nest.term(id) {
            Term::Choose { when, then, otherwise } if when == own.indices() => {
                Some((id, [*then, *otherwise]))
            }
            _ => None,
        };
        let choices: Vec<(TermId, [TermId; 2])> =
            [id].into_iter().chain(others).filter_map(choice).collect();
        // Lanes with one condition share a branch, and so their wide loads.
        let (mut conditions, mut rest) = (self.indices(k, own, lanes), lanes);
        // Those whose side is known need no branch, as where two nibbles of a byte alternate.
        let side_of = |condition: &Condition| {
            let fails = condition.iter().any(Index::is_always_negative);
            (fails || condition.iter().all(Index::is_never_negative)).then_some(usize::from(fails))
        };
        if let Some(sides) = conditions.iter().map(side_of).collect::<Option<Vec<_>>>() {
            for (side, (id, terms)) in iproduct!(0..2, &choices) {
                let own = lanes
                    .iter()
                    .zip(&sides)
                    .filter(|it| *it.1 == side)
                    .map(|it| *it.0)
                    .collect_vec();
                let values = self.values(k, terms[side], &own);
                self.known.extend(own.into_iter().map(|lane| (*id, lane)).zip(values));
            }
            conditions.clear();
        }
        for alike in conditions.chunk_by(|a, b| a == b) {
            let lanes = rest.split_off(..alike.len()).expect("each lane has a condition");
            let side = |side: usize| {
                let (mut branch, choices) = (Evaluator { wanted: &[], ..self.clone() }, &choices);
                move |k: &mut Kernel<'_, 'c>| {
                    choices.iter().flat_map(|it| branch.values(k, it.1[side], lanes)).collect()
                }
            };
            let places: Vec<_> =
                choices.iter().flat_map(|it| lanes.iter().map(|&lane| (it.0, lane))).collect();
            let elements: Vec<_> = places.iter().map(|&(id, _)| nest.terms[id].1).collect();
            let values = k.choose(&alike[0], &elements, side(0), side(1));
            self.known.extend(places.into_iter().zip(values));
        }
        lanes.iter().map(|&lane| self.known[&(id, lane)]).collect()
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
