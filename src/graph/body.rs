//! Builds the terms of a nest, sharing equal ones and simplifying where that is exact.

use std::collections::HashMap;

use super::TensorId;
use super::contraction::Contraction;
use super::index::{Index, Var};
use super::nest::{Nest, Term, TermId};
use super::operation::Operation;
use super::scalar::{Element, ElementExt, Scalar, ScalarOp};
use super::size::Size;

/// Builds what stands for a load of a tensor at some indices.
pub type Loader<'a> = dyn FnMut(&mut Body, TensorId, Vec<Index>, Element) -> TermId + 'a;

#[derive(Clone, Default)]
pub struct Body {
    terms: Vec<(Term, Element)>,
    known: HashMap<(Term, Element), TermId>,
}

impl Body {
    pub fn element(&self, id: TermId) -> Element {
        self.terms[id].1
    }

    pub fn term(&self, id: TermId) -> &Term {
        &self.terms[id].0
    }

    pub fn as_constant(&self, id: TermId) -> Option<Scalar> {
        match self.term(id) {
            Term::Constant(value) => Some(*value),
            _ => None,
        }
    }

    pub fn constant(&mut self, value: Scalar) -> TermId {
        self.add(Term::Constant(value), value.element)
    }

    pub fn number(&mut self, element: Element, value: i64) -> TermId {
        self.constant(Scalar::number(element, value))
    }

    pub fn position(&mut self, index: Index) -> TermId {
        match index.as_constant() {
            Some(value) => self.number(Element::I32, value),
            None => self.add(Term::Position(index), Element::I32),
        }
    }

    /// A size as an integer of this type.
    pub fn size(&mut self, size: Size, element: Element) -> TermId {
        if let Some(value) = size.as_fixed() {
            return self.number(element, value);
        }
        let position = self.position(size.into());
        self.convert(position, element)
    }

    pub fn load(&mut self, tensor: TensorId, at: Vec<Index>, element: Element) -> TermId {
        self.add(Term::Load { tensor, at }, element)
    }

    pub fn argument(&mut self, number: usize, element: Element) -> TermId {
        self.add(Term::Argument(number), element)
    }

    /// The root of an operation whose result has this type.
    pub fn tuple(&mut self, parts: Vec<TermId>, element: Element) -> TermId {
        self.add(Term::Tuple(parts), element)
    }

    /// An integer as an index below `extent`. Values out of range give the last one.
    pub fn index(&mut self, value: TermId, extent: Size) -> Index {
        let wide = self.element(value).bits() > 32;
        let value = if wide { value } else { self.convert(value, Element::I32) };
        let last = self.size(extent - 1, self.element(value));
        let clamped = self.apply(ScalarOp::MinUI, &[value, last]);
        let clamped = self.convert(clamped, Element::I32);
        self.index_below(clamped, extent)
    }

    /// An i32 that is known to be in `0..extent`, as an index.
    pub fn index_below(&self, value: TermId, extent: Size) -> Index {
        match self.as_constant(value) {
            Some(constant) => Index::from(constant.as_int()),
            None => Index::var(Var::Term(value), extent),
        }
    }

    /// An operation other than a cast.
    pub fn apply(&mut self, op: ScalarOp, args: &[TermId]) -> TermId {
        let compares = op.spelling().1.is_some();
        let element = if compares { Element::I1 } else { self.element(args[args.len() - 1]) };
        self.apply_as(op, args, element)
    }

    pub fn apply_number(&mut self, op: ScalarOp, left: TermId, right: i64) -> TermId {
        let right = self.number(self.element(left), right);
        self.apply(op, &[left, right])
    }

    pub fn apply_as(&mut self, op: ScalarOp, args: &[TermId], element: Element) -> TermId {
        // A wrongly typed operation is kept as it is, for `Nest::is_well_typed` to find.
        if !op.accepts(&args.iter().map(|&id| self.element(id)).collect::<Vec<_>>(), element) {
            return self.add(Term::Apply { op, args: args.to_vec() }, element);
        }
        let constants: Option<Vec<Scalar>> = args.iter().map(|&id| self.as_constant(id)).collect();
        if let Some(constants) = constants {
            return self.constant(op.evaluate(element, &constants));
        }
        self.simplified(op, args, element)
            .unwrap_or_else(|| self.add(Term::Apply { op, args: args.to_vec() }, element))
    }

    /// Converts between two float types, or two signed integer types.
    pub fn convert(&mut self, value: TermId, to: Element) -> TermId {
        let from = self.element(value);
        let op = match (from.is_float(), from.bits() < to.bits()) {
            _ if from == to => return value,
            (true, _) if from.is_half() && to.is_half() => {
                let wide = self.convert(value, Element::F32);
                return self.convert(wide, to);
            }
            (true, true) => ScalarOp::ExtF,
            (true, false) => ScalarOp::TruncF,
            (false, true) => ScalarOp::ExtSI,
            (false, false) => ScalarOp::TruncI,
        };
        self.apply_as(op, &[value], to)
    }

    pub fn choose(&mut self, mut when: Vec<Index>, mut then: TermId, otherwise: TermId) -> TermId {
        when.retain(|index| !index.is_never_negative());
        if when.iter().any(Index::is_always_negative) {
            return otherwise;
        }
        if when.is_empty() || then == otherwise {
            return then;
        }
        if let Term::Choose { when: inner, then: value, otherwise: same } = self.term(then)
            && *same == otherwise
            && !inner.iter().any(Index::is_computed)
        {
            when.extend(inner.iter().cloned());
            then = *value;
        }
        // Padding moves inside a widening cast, so that a contraction sees 16-bit operands.
        let element = self.element(then);
        if let (Some(narrow), Some(fill)) = (self.widened_float(then), self.as_constant(otherwise))
        {
            let narrow_fill = Scalar::float(self.element(narrow), fill.as_float());
            if Scalar::float(element, narrow_fill.as_float()) == fill {
                let fill = self.constant(narrow_fill);
                let chosen = self.choose(when, narrow, fill);
                return self.convert(chosen, element);
            }
        }
        self.add(Term::Choose { when, then, otherwise }, element)
    }

    /// The value of `nest` at `point`, with each load replaced by what `load` builds.
    pub fn copy(&mut self, nest: &Nest, point: &[Index], load: &mut Loader) -> TermId {
        self.copy_changed(nest, point, load, &mut |_, _, new| new)
    }

    /// Likewise, with what `change` makes of each old term and its copy.
    pub fn copy_changed(
        &mut self,
        nest: &Nest,
        point: &[Index],
        load: &mut Loader,
        change: &mut dyn FnMut(&mut Body, TermId, TermId) -> TermId,
    ) -> TermId {
        let mut new: Vec<TermId> = Vec::with_capacity(nest.terms.len());
        for (term, element) in &nest.terms {
            let mut value = |var, extent| match var {
                Var::Loop(axis) => point[axis].clone(),
                Var::Term(id) => self.index_below(new[id], extent),
                Var::Register(_) => Index::var(var, extent),
            };
            let mut indices: Vec<Index> =
                term.indices().iter().map(|index| index.substitute(&mut value)).collect();
            let copy = match term {
                Term::Constant(value) => self.constant(*value),
                Term::Position(_) => self.position(indices.remove(0)),
                Term::Load { tensor, .. } => load(self, *tensor, indices, *element),
                Term::Apply { op, args } => {
                    let args: Vec<TermId> = args.iter().map(|&id| new[id]).collect();
                    self.apply_as(*op, &args, *element)
                }
                Term::Choose { then, otherwise, .. } => {
                    self.choose(indices, new[*then], new[*otherwise])
                }
                Term::Argument(number) => self.argument(*number, *element),
                Term::Tuple(parts) => {
                    self.tuple(parts.iter().map(|&id| new[id]).collect(), *element)
                }
            };
            new.push(change(self, new.len(), copy));
        }
        new[nest.root()]
    }

    /// The value of one term of `nest` at `point`.
    pub fn copy_term(&mut self, nest: &Nest, term: TermId, point: &[Index]) -> TermId {
        let terms = nest.terms[..=term].to_vec();
        let part = Nest { shape: Vec::new(), operation: Operation::Map, terms };
        self.copy(&part, point, &mut |body, tensor, at, element| body.load(tensor, at, element))
    }

    /// The nest that yields `root`, without the terms that it does not need.
    pub fn finish(self, root: TermId, shape: Vec<Size>, operation: Operation) -> Nest {
        let mut new: Vec<Option<TermId>> = vec![None; self.terms.len()];
        let mut terms = Vec::new();
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            let (term, element) = &self.terms[id];
            if let Some(operand) = term.operands().into_iter().find(|&id| new[id].is_none()) {
                pending.push(operand);
                continue;
            }
            terms.push((renumbered(term, |id| new[id].expect("operands come first")), *element));
            new[id] = Some(terms.len() - 1);
            pending.pop();
        }
        let mut nest = Nest { shape, operation, terms };
        // Whatever rewrite made it, a reduction is a contraction exactly if its terms are one's.
        if let Some(reduction) = nest.reduction().cloned() {
            let contraction = Contraction::recognise(&nest);
            nest.operation = contraction.map_or(Operation::Reduce(reduction), Operation::Contract);
        }
        nest
    }

    fn add(&mut self, term: Term, element: Element) -> TermId {
        *self.known.entry((term, element)).or_insert_with_key(|key| {
            self.terms.push(key.clone());
            self.terms.len() - 1
        })
    }

    fn widened_float(&self, id: TermId) -> Option<TermId> {
        match self.term(id) {
            Term::Apply { op: ScalarOp::ExtF, args } => Some(args[0]),
            _ => None,
        }
    }

    /// Floats have few exact identities: `x * 0` and `x + 0` are not among them.
    fn simplified(&mut self, op: ScalarOp, args: &[TermId], element: Element) -> Option<TermId> {
        use ScalarOp::*;
        let x = args[0];
        let right = args.get(1).and_then(|&id| self.as_constant(id));
        let right_is = |value| right == Some(Scalar::number(element, value));
        let is_lowest =
            |id| self.as_constant(id) == Some(Scalar::float(element, f64::NEG_INFINITY));
        match op {
            AddI | SubI | SubF | Or | Xor | Shl | ShrSI | ShrUI if right_is(0) => Some(x),
            MulI | MulF | DivSI | DivF | Pow if right_is(1) => Some(x),
            And if right_is(-1) => Some(x),
            And if right_is(0) => Some(args[1]),
            Or if right_is(-1) => Some(args[1]),
            And | Or if element == Element::I1 && self.as_constant(x).is_some() => {
                self.simplified(op, &[args[1], x], element)
            }
            // JAX's softmax takes this of a maximum once more.
            Maximum if is_lowest(args[1]) => Some(x),
            Maximum if is_lowest(x) => Some(args[1]),
            Select if args[1] == args[2] => Some(args[1]),
            Pow if right_is(2) => Some(self.apply(MulF, &[x, x])),
            Pow if right_is(3) => {
                let square = self.apply(MulF, &[x, x]);
                Some(self.apply(MulF, &[square, x]))
            }
            Select => self.as_constant(x).map(|test| args[if test.as_int() != 0 { 1 } else { 2 }]),
            ExtF | TruncF if self.element(x) == element => Some(x),
            ExtF | TruncF => {
                let narrow = self.widened_float(x)?;
                let direct = op == ExtF || self.element(narrow) == element;
                direct.then(|| self.convert(narrow, element))
            }
            _ => None,
        }
    }
}

fn renumbered(term: &Term, new: impl Fn(TermId) -> TermId) -> Term {
    let index = |index: &Index| match index.is_computed() {
        false => index.clone(),
        true => index.substitute(&mut |var, extent| match var {
            Var::Term(id) => Index::var(Var::Term(new(id)), extent),
            _ => Index::var(var, extent),
        }),
    };
    let indices = || term.indices().iter().map(index).collect();
    match term {
        Term::Constant(_) | Term::Argument(_) => term.clone(),
        Term::Tuple(parts) => Term::Tuple(parts.iter().map(|&id| new(id)).collect()),
        Term::Position(position) => Term::Position(index(position)),
        Term::Load { tensor, .. } => Term::Load { tensor: *tensor, at: indices() },
        Term::Apply { op, args } => {
            Term::Apply { op: *op, args: args.iter().map(|&id| new(id)).collect() }
        }
        Term::Choose { then, otherwise, .. } => {
            Term::Choose { when: indices(), then: new(*then), otherwise: new(*otherwise) }
        }
    }
}
