//! A function for the usual calls, in which dynamic rows are whole vectors and none is broadcast.
//!
//! Such a row's length is spelled as a multiple of the vector. All else follows from the algebra of
//! indices, as it does for fixed sizes: wide accesses, asynchronous copies and TMA.

use std::collections::{BTreeMap, BTreeSet};

use super::function::{Function, Store};
use super::guard::{Guard, Test};
use crate::graph::attention::Parts;
use crate::graph::index::Index;
use crate::graph::nest::Term;
use crate::graph::operation::Kind;
use crate::graph::size::{Factor, Size};
use crate::graph::{TensorId, Tensors};
use crate::target::Machine;

pub struct Aligned {
    /// Where it is right.
    pub guard: Guard,
    pub tensors: Tensors,
    pub function: Function,
}

/// The tensors whose accesses get wider if their rows are aligned.
fn rows_that_matter(tensors: &Tensors, f: &Function) -> Vec<TensorId> {
    let (nest, all) = (f.main(), [&f.args[..], &f.results].concat());
    match f.kind() {
        // One value for each row is little beside the rows.
        Kind::Reduce => {
            all.into_iter().filter(|&id| tensors[id].ty.count() != nest.shape[0]).collect()
        }
        Kind::Contract => all,
        Kind::Attention => {
            let Parts { query, key, value, .. } = Parts::of(nest);
            let terms = [query, key, value].into_iter().flat_map(|it| nest.reached_from(it));
            let loaded = terms.filter_map(|(id, _)| match nest.term(id) {
                Term::Load { tensor, .. } => Some(*tensor),
                _ => None,
            });
            loaded.collect()
        }
        // Vectors of plain elementwise work run across the ends of rows.
        Kind::Map => {
            let own = Index::flatten(&Index::loops(&nest.shape), &nest.shape);
            let is_plain = |(id, at): (TensorId, &[Index])| {
                let position = tensors.position(id, at);
                position == own || position.as_size().is_some()
            };
            if f.loads(&f.members).all(is_plain) { Vec::new() } else { all }
        }
        Kind::Scan | Kind::Sort | Kind::Update => Vec::new(),
    }
}

/// Dimensions that broadcast with each other.
fn classes(sizes: impl Iterator<Item = Size>) -> Vec<BTreeSet<Size>> {
    let mut classes: Vec<BTreeSet<Size>> = Vec::new();
    for factor in sizes.flat_map(Size::factors) {
        let mut own = Size::from(factor).broadcast_from();
        let known: Vec<_> = classes.extract_if(.., |it| !it.is_disjoint(&own)).collect();
        own.extend(known.into_iter().flatten());
        classes.push(own);
    }
    classes.retain(|class| class.len() > 1 && class.iter().all(|it| it.as_factor().is_some()));
    classes
}

/// An extent that is not named keeps its spelling, since its parts may be negative where the guard fails.
fn replaced(size: Size, new: &impl Fn(Factor) -> Option<Size>) -> Size {
    size.substitute(&|factor| new(factor).or(factor.counts_as_positive().then(|| factor.into())))
}

/// `None` if it would be the same.
pub fn function(machine: &Machine, tensors: &Tensors, f: &Function) -> Option<Aligned> {
    let row = |id: TensorId| {
        let (ty, width) = (&tensors[id].ty, machine.vector_width(tensors[id].ty.element));
        let length = *ty.shape.iter().rfind(|&&size| size != 1).filter(|it| !it.is_fixed())?;
        Some((length, width))
    };
    let rows: Vec<(Size, i64)> = rows_that_matter(tensors, f).into_iter().filter_map(row).collect();
    let classes = classes(rows.iter().map(|row| row.0));
    let leader = |factor: Factor| {
        let own = Size::from(factor).broadcast_from();
        classes.iter().find(|class| own.is_subset(class))?.first().copied()
    };
    let mut multiples: BTreeMap<Factor, i64> = BTreeMap::new();
    for (length, width) in rows {
        let (length, missing) = (replaced(length, &leader), width / length.alignment(width));
        // Some rows are known to be shorter than a vector.
        let can_align = |it: &Factor| missing > 1 && Size::from(*it).floor_div(missing) != 0;
        if let Some(factor) = length.factors().last().filter(can_align) {
            let known = multiples.entry(factor).or_default();
            *known = missing.max(*known);
        }
    }

    let equal = classes
        .iter()
        .flat_map(|class| class.iter().zip(class.iter().skip(1)).map(|(&a, &b)| Test::Equal(a, b)));
    let whole = multiples.iter().map(|(&factor, &of)| Test::Multiple(factor.into(), of));
    let guard = Some(Guard(equal.chain(whole).collect())).filter(|it| !it.0.is_empty())?;
    let vectors = |factor: Factor| {
        multiples.get(&factor).map(|&of| Size::from(factor).floor_div(of).extent() * of)
    };
    let spelling = |size: Size| replaced(replaced(size, &leader), &vectors);
    let tensors = tensors.respelled(&spelling);
    let store = |it: &Store| Store {
        at: it.at.iter().map(|index| index.respelled(&spelling)).collect(),
        ..*it
    };
    let function = Function {
        members: f.members.iter().map(|&(id, _)| (id, tensors.nest(id))).collect(),
        stores: f.stores.iter().map(store).collect(),
        ..f.clone()
    };
    (function.kind() == f.kind()).then_some(Aligned { guard, tensors, function })
}
