//! The plain meaning of an operation that is no `linalg.generic`: a few maps and reductions,
//! and perhaps [`Sweep`]s after them.
//!
//! That is its form in MLIR, and what reports count.

use super::index::Index;
use super::nest::{Nest, Term, TermId};
use super::operation::Operation;
use super::sweep::Sweep;
use super::{Definition, Graph, Step, TensorId, Tensors, build};

pub struct Meaning {
    pub graph: Graph,
    /// They follow the graph's steps.
    pub sweeps: Vec<Sweep>,
    /// The tensors that its arguments stand for.
    pub operands: Vec<TensorId>,
}

impl Meaning {
    pub fn of(tensors: &Tensors, nest: &Nest) -> Meaning {
        let mut meaning =
            Meaning { graph: Graph::default(), sweeps: Vec::new(), operands: Vec::new() };
        let mut own = nest.clone();
        for (term, _) in &mut own.terms {
            if let Term::Load { tensor, .. } = term {
                *tensor = meaning.argument(tensors, *tensor);
            }
        }
        let result = match &nest.operation {
            Operation::Attention(attention) => attention.meaning(&mut meaning, &own),
            Operation::Aggregate(_) | Operation::Scan(_) => meaning.combination(&own),
            Operation::Sort(sort) => meaning.sort(&own, *sort),
            Operation::Update(update) => meaning.update(&own, *update),
            Operation::Map | Operation::Reduce(_) | Operation::Contract(_) => meaning.add(own),
        };
        meaning.graph.body.results.push(result);
        meaning
    }

    fn argument(&mut self, tensors: &Tensors, outer: TensorId) -> TensorId {
        let Graph { tensors: own, body } = &mut self.graph;
        let position =
            self.operands.iter().position(|&known| known == outer).unwrap_or_else(|| {
                body.args.push(own.add(tensors[outer].ty.clone(), Definition::Given, Vec::new()));
                self.operands.push(outer);
                self.operands.len() - 1
            });
        body.args[position]
    }

    pub(super) fn add(&mut self, nest: Nest) -> TensorId {
        let id = self.graph.tensors.add_nest(nest, Vec::new());
        self.graph.body.steps.push(Step::nest(id));
        id
    }

    /// Adds a map of one term over some of the nest's loops. Its arguments are these tensors' elements.
    pub(super) fn part(
        &mut self,
        nest: &Nest,
        term: TermId,
        axes: &[usize],
        arguments: &[TensorId],
    ) -> TensorId {
        let (extents, mut bound) = (nest.extents(), nest.clone());
        let loops = Index::loops(&extents);
        for (term, _) in &mut bound.terms {
            if let Term::Argument(number) = *term
                && let Some(&tensor) = arguments.get(number)
            {
                *term =
                    Term::Load { tensor, at: axes.iter().map(|&it| loops[it].clone()).collect() };
            }
        }
        let shape: Vec<_> = axes.iter().map(|&axis| extents[axis]).collect();
        self.add(build(&shape, Operation::Map, |body, at| {
            let mut point = vec![Index::from(0); extents.len()];
            axes.iter().zip(at).for_each(|(&axis, index)| point[axis] = index.clone());
            body.copy_term(&bound, term, &point)
        }))
    }
}
