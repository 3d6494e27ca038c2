//! A nest: loops, the terms of their body, and the operation that they make.

use std::collections::HashSet;

use super::body::Body;
use super::index::{Index, Var};
use super::operation::{Operation, Reduction};
use super::scalar::{Element, Scalar, ScalarOp};
use super::size::Size;
use super::{TensorId, build};

/// The position of a term in its nest.
pub type TermId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Constant(Scalar),
    /// An index as an i32.
    Position(Index),
    Load {
        tensor: TensorId,
        at: Vec<Index>,
    },
    Apply {
        op: ScalarOp,
        args: Vec<TermId>,
    },
    /// `then` where no index of `when` is negative, else `otherwise`. Only the chosen side is
    /// evaluated, so the other may load out of bounds.
    Choose {
        when: Vec<Index>,
        then: TermId,
        otherwise: TermId,
    },
    /// A value that the operation itself works out, such as attention's product of a query and a key.
    Argument(usize),
    /// The root of an operation that takes several values at a point. Its type is the result's.
    Tuple(Vec<TermId>),
}

impl Term {
    pub fn indices(&self) -> &[Index] {
        match self {
            Term::Position(index) => std::slice::from_ref(index),
            Term::Load { at: indices, .. } | Term::Choose { when: indices, .. } => indices,
            Term::Constant(_) | Term::Apply { .. } | Term::Argument(_) | Term::Tuple(_) => &[],
        }
    }

    /// The terms whose values appear in this one's indices.
    pub fn index_terms(&self) -> Vec<TermId> {
        let mut found = Vec::new();
        for index in self.indices() {
            index.for_each_var(&mut |var| {
                if let Var::Term(id) = var {
                    found.push(id);
                }
            });
        }
        found
    }

    pub fn operands(&self) -> Vec<TermId> {
        let mut operands = self.index_terms();
        match self {
            Term::Apply { args, .. } | Term::Tuple(args) => operands.extend(args),
            Term::Choose { then, otherwise, .. } => operands.extend([then, otherwise]),
            _ => {}
        }
        operands
    }
}

/// The last term is the root.
/// Terms are in a canonical order, so nests that compute the same compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nest {
    pub shape: Vec<Size>,
    pub operation: Operation,
    pub terms: Vec<(Term, Element)>,
}

/// The conditions of a `Choose`, and whether they hold.
pub type Guard = (Vec<Index>, bool);

/// A load, with the choices that lead to it.
pub struct Access<'n> {
    pub tensor: TensorId,
    pub at: &'n [Index],
    pub guards: Vec<Guard>,
}

impl Access<'_> {
    /// Sizes that must not be negative, for every index that no guard bounds to be inside `shape`.
    pub fn margins(&self, shape: &[Size]) -> Vec<Size> {
        let is_open = |test: &Index| {
            let says_so = |(when, holds): &Guard| {
                if *holds { when.contains(test) } else { *when == [Index::from(-1) - test] }
            };
            !self.guards.iter().any(says_so)
        };
        inside(self.at, shape).into_iter().filter(is_open).map(|test| test.bounds().0).collect()
    }
}

/// Indices that are all at least zero where `at` is inside `shape`.
pub fn inside(at: &[Index], shape: &[Size]) -> Vec<Index> {
    at.iter()
        .zip(shape)
        .flat_map(|(index, &size)| [index.clone(), Index::from(index.beside(size) - 1) - index])
        .collect()
}

impl Nest {
    pub fn root(&self) -> TermId {
        self.terms.len() - 1
    }

    pub fn term(&self, id: TermId) -> &Term {
        &self.terms[id].0
    }

    pub fn element(&self) -> Element {
        self.terms[self.root()].1
    }

    /// What the root is a tuple of, or else the root alone.
    pub fn parts(&self) -> Vec<TermId> {
        if let Term::Tuple(parts) = self.term(self.root()) {
            parts.clone()
        } else {
            vec![self.root()]
        }
    }

    /// Of its result's elements.
    pub fn count(&self) -> Size {
        self.shape.iter().product()
    }

    pub fn is_map(&self) -> bool {
        self.operation == Operation::Map
    }

    /// Whether the two are results of one Aggregate, Scan or Sort, whose work they can share.
    pub fn is_sibling(&self, other: &Nest) -> bool {
        use Operation::{Aggregate, Scan, Sort};
        let shared = match (&self.operation, &other.operation) {
            (Aggregate(a), Aggregate(b))
                if (&a.extents, &a.combiner) == (&b.extents, &b.combiner) =>
            {
                usize::MAX
            }
            (Scan(a), Scan(b)) if (a.axis, &a.combiner) == (b.axis, &b.combiner) => usize::MAX,
            (Sort(a), Sort(b)) if a == b => 1,
            _ => return false,
        };
        // The terms of the first parts come first.
        let [own, theirs] = [self, other].map(|nest| {
            let parts: Vec<TermId> = nest.parts().into_iter().take(shared).collect();
            (&nest.terms[..=parts.iter().copied().max().unwrap_or(0)], parts)
        });
        self.shape == other.shape && own == theirs
    }

    /// The `N` parts of an operation that has so many.
    pub fn named_parts<const N: usize>(&self) -> [TermId; N] {
        self.parts().try_into().expect("the operation has so many parts")
    }

    /// Of a Reduce of one value, or a Contract.
    pub fn reduction(&self) -> Option<&Reduction> {
        match &self.operation {
            Operation::Reduce(reduction) => Some(reduction),
            Operation::Contract(contraction) => Some(&contraction.reduction),
            _ => None,
        }
    }

    /// The extents of the loops that follow those over the result.
    pub fn reduced(&self) -> &[Size] {
        self.operation.inner_extents()
    }

    /// How many points these loops have.
    pub fn volume(&self, axes: &[usize]) -> Size {
        let extents = self.extents();
        axes.iter().map(|&axis| extents[axis]).product()
    }

    /// The loop variables at a row-major position in each group of loops. Any other is 0.
    pub fn point(&self, groups: &[(&[usize], &Index)]) -> Vec<Index> {
        let all = self.extents();
        let mut point = vec![Index::from(0); all.len()];
        for (axes, flat) in groups {
            let extents: Vec<Size> = axes.iter().map(|&axis| all[axis]).collect();
            axes.iter().zip(flat.unflatten(&extents)).for_each(|(&axis, it)| point[axis] = it);
        }
        point
    }

    /// The extents of all loops.
    pub fn extents(&self) -> Vec<Size> {
        [&self.shape, self.reduced()].concat()
    }

    /// Every size in its loops and indices.
    pub fn sizes(&self) -> Vec<Size> {
        let indices = self.terms.iter().flat_map(|(term, _)| term.indices());
        indices.flat_map(Index::sizes).chain(self.extents()).collect()
    }

    /// What it loads, if it does nothing else.
    pub fn as_view(&self) -> Option<(TensorId, &[Index])> {
        match (self.terms.as_slice(), &self.operation) {
            ([(Term::Load { tensor, at }, _)], Operation::Map) => Some((*tensor, at)),
            _ => None,
        }
    }

    pub fn as_splat(&self) -> Option<Scalar> {
        match (self.terms.as_slice(), &self.operation) {
            ([(Term::Constant(value), _)], Operation::Map) => Some(*value),
            _ => None,
        }
    }

    pub fn loads(&self) -> impl Iterator<Item = (TensorId, &[Index])> {
        self.terms.iter().filter_map(|(term, _)| match term {
            Term::Load { tensor, at } => Some((*tensor, at.as_slice())),
            _ => None,
        })
    }

    /// Every term that `root` needs, once for each set of choices it is reached under.
    pub fn reached_from(&self, root: TermId) -> Vec<(TermId, Vec<Guard>)> {
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        let mut pending: Vec<(TermId, Vec<Guard>)> = vec![(root, Vec::new())];
        while let Some((id, guards)) = pending.pop() {
            if !seen.insert((id, guards.clone())) {
                continue;
            }
            let term = self.term(id);
            if let Term::Choose { when, then, otherwise } = term {
                for (side, holds) in [(*otherwise, false), (*then, true)] {
                    pending.push((side, [&guards[..], &[(when.clone(), holds)]].concat()));
                }
                pending.extend(term.index_terms().into_iter().map(|id| (id, guards.clone())));
            } else {
                pending.extend(term.operands().into_iter().rev().map(|id| (id, guards.clone())));
            }
            found.push((id, guards));
        }
        found
    }

    /// Whether a term changes along a loop.
    pub fn depends_on(&self, term: TermId, axis: usize) -> bool {
        let terms = self.reached_from(term);
        let mut indices = terms.iter().flat_map(|(id, _)| self.term(*id).indices());
        indices.any(|index| index.uses(|var| var == Var::Loop(axis)))
    }

    /// In the canonical form, after a change to its terms.
    pub fn rebuilt(&self) -> Nest {
        self.with_loads(|body, tensor, at, element| body.load(tensor, at, element))
    }

    pub fn accesses(&self) -> Vec<Access<'_>> {
        let access = |(id, guards)| match self.term(id) {
            Term::Load { tensor, at } => Some(Access { tensor: *tensor, at, guards }),
            _ => None,
        };
        self.reached_from(self.root()).into_iter().filter_map(access).collect()
    }

    /// What it is where its inner loops are empty, as a map.
    pub fn of_nothing(&self) -> Nest {
        build(&self.shape, Operation::Map, |body, at| match &self.operation {
            Operation::Update(_) => {
                body.copy_term(self, self.parts()[0], &[at, &[0.into()]].concat())
            }
            other => {
                let identity = self.reduction().and_then(|it| it.combiner.identity(self.element()));
                let identity =
                    identity.or(other.combined().map(|(it, result)| it.identity[result]));
                body.constant(identity.unwrap_or(Scalar::number(self.element(), 0)))
            }
        })
    }

    /// Whether any term has this type, or any of its combiner's.
    pub fn computes_in(&self, element: Element) -> bool {
        self.terms.iter().any(|(_, own)| *own == element)
            || self
                .operation
                .combined()
                .is_some_and(|(combiner, _)| combiner.body.computes_in(element))
    }

    pub fn is_well_typed(&self) -> bool {
        let element = |id: &TermId| self.terms[*id].1;
        let combines = |op: ScalarOp| op.accepts(&[self.element(); 2], self.element());
        self.reduction().is_none_or(|reduction| combines(reduction.combiner))
            && self.terms.iter().all(|(term, result)| match term {
                Term::Apply { op, args } => {
                    op.accepts(&args.iter().map(element).collect::<Vec<_>>(), *result)
                }
                Term::Choose { then, otherwise, .. } => element(then) == element(otherwise),
                _ => true,
            })
    }

    /// A measure of the code it takes, counting indices and inlined math functions too.
    pub fn size(&self) -> usize {
        let indices = |term: &Term| term.indices().iter().map(Index::size).sum::<usize>();
        let own = |term: &Term| match term {
            Term::Apply {
                op: ScalarOp::Sin | ScalarOp::Cos | ScalarOp::Pow | ScalarOp::Log,
                ..
            } => 20,
            Term::Apply { op: ScalarOp::Exp | ScalarOp::Tanh | ScalarOp::Erf, .. } => 4,
            _ => 1,
        };
        self.terms.iter().map(|(term, _)| own(term) + indices(term) / 4).sum()
    }

    /// The same loops, with what `change` makes of each term. It gets the old term, and its copy.
    pub fn with_terms(&self, mut change: impl FnMut(&mut Body, TermId, TermId) -> TermId) -> Nest {
        let (mut body, loops) = (Body::default(), Index::loops(&self.extents()));
        let root = body.copy_changed(self, &loops, &mut Body::load, &mut change);
        body.finish(root, self.shape.clone(), self.operation.clone())
    }

    /// The same loops, with each load replaced by what `load` builds.
    pub fn with_loads(
        &self,
        mut load: impl FnMut(&mut Body, TensorId, Vec<Index>, Element) -> TermId,
    ) -> Nest {
        let mut body = Body::default();
        let root = body.copy(self, &Index::loops(&self.extents()), &mut load);
        body.finish(root, self.shape.clone(), self.operation.clone())
    }
}
