//! How an Aggregate or a Scan joins two partial results, each of which is several values.

use std::rc::Rc;

use super::body::Body;
use super::build;
use super::nest::{Nest, Term, TermId};
use super::operation::Operation;
use super::scalar::{Element, Scalar, ScalarOp};

/// Associative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Combiner {
    /// Combining with these changes nothing.
    pub identity: Vec<Scalar>,
    /// Arithmetic on its arguments: the earlier values, and then the later. Its root is a tuple.
    pub body: Rc<Nest>,
}

impl Combiner {
    pub fn new(
        identity: Vec<Scalar>,
        combine: impl FnOnce(&mut Body, &[TermId], &[TermId]) -> Vec<TermId>,
    ) -> Combiner {
        let body = build(&[], Operation::Map, |body, _| {
            let both = identity.iter().chain(&identity).enumerate();
            let args: Vec<TermId> = both.map(|(i, it)| body.argument(i, it.element)).collect();
            let (earlier, later) = args.split_at(identity.len());
            let results = combine(body, earlier, later);
            body.tuple(results, identity[0].element)
        });
        Combiner { identity, body: Rc::new(body) }
    }

    /// One operation on one value, if that has an identity.
    pub fn simple(op: ScalarOp, element: Element) -> Option<Combiner> {
        let identity = op.identity(element).filter(|_| op.accepts(&[element; 2], element))?;
        Some(Combiner::new(vec![identity], |body, a, b| vec![body.apply(op, &[a[0], b[0]])]))
    }

    pub fn elements(&self) -> Vec<Element> {
        self.identity.iter().map(|it| it.element).collect()
    }

    /// Whether it is arithmetic alone, and gives the types that it takes.
    pub fn is_well_formed(&self) -> bool {
        let Nest { terms, .. } = &*self.body;
        terms
            .iter()
            .all(|(term, _)| !matches!(term, Term::Load { .. }) && term.indices().is_empty())
            && self.body.is_well_typed()
            && self.body.parts().into_iter().map(|part| terms[part].1).eq(self.elements())
    }

    /// Whether it is seen not to matter which side is the earlier.
    pub fn is_commutative(&self) -> bool {
        match &self.body.terms[..] {
            [
                (Term::Argument(_), _),
                (Term::Argument(_), _),
                (Term::Apply { op, .. }, element),
                _,
            ] => self.identity.len() == 1 && op.identity(*element).is_some(),
            _ => false,
        }
    }

    pub fn apply(&self, body: &mut Body, earlier: &[TermId], later: &[TermId]) -> Vec<TermId> {
        let (arguments, mut new) = ([earlier, later].concat(), Vec::new());
        for (term, element) in &self.body.terms[..self.body.root()] {
            new.push(match term {
                Term::Constant(value) => body.constant(*value),
                Term::Argument(number) => arguments[*number],
                Term::Apply { op, args } => body.apply_as(
                    *op,
                    &args.iter().map(|&id| new[id]).collect::<Vec<_>>(),
                    *element,
                ),
                _ => unreachable!("a combiner is arithmetic alone"),
            });
        }
        self.body.parts().into_iter().map(|part| new[part]).collect()
    }
}
