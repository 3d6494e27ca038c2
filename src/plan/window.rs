//! Schedules of Reduce for sliding windows: depthwise convolutions and pools.

use std::fmt;

use itertools::Itertools;

use super::context::Context;
use super::function::Function;
use super::reduce::domain;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::size::Size;

/// Fewer threads than this for each processor leave it waiting for memory.
const BUSY_THREADS: i64 = 256;

const MOST_NEIGHBOURS: i64 = 7;
const MOST_SUMS: i64 = 16;

/// How many steps of the sums may be unrolled, and how much code by `Nest::size`.
const UNROLLED_STEPS: i64 = 160;
const UNROLLED_SIZE: i64 = 20_000;

#[derive(Clone, Copy)]
pub struct Schedule {
    /// Rows side by side in memory.
    pub width: i64,
    /// So many runs of them, `spacing` rows apart, whose windows overlap.
    pub neighbours: i64,
    pub spacing: i64,
    /// The columns of one round of the loop.
    pub span: i64,
    /// Lines of so many columns start in their middle. In a padded window that is the part which is
    /// aligned, and so loads widest.
    pub line: i64,
    /// Whether it has enough threads, and saves loads.
    pub is_good: bool,
}

/// One digit of a row's or a column's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Digit {
    pub weight: i64,
    pub extent: i64,
}

fn digit(index: &Index, axis: usize) -> Option<Digit> {
    fn weight(atom: &Atom, axis: usize) -> Option<i64> {
        match atom {
            Atom::Var(var, _) => (*var == Var::Loop(axis)).then_some(1),
            Atom::Quotient(of, by) => Some(weight(of.as_atom()?, axis)? * by.as_fixed()?),
            Atom::Remainder(of, _) => weight(of.as_atom()?, axis),
        }
    }
    index.terms().iter().find_map(|(atom, _)| {
        let extent = Index::from(atom.clone()).bounds().1.as_fixed()? + 1;
        Some(Digit { weight: weight(atom, axis)?, extent })
    })
}

/// Whether it has one reduction, and all else has a value for each row and comes after that.
fn is_plain(f: &Function) -> bool {
    f.members.iter().filter(|(_, nest)| !nest.is_map()).count() == 1
        && f.main().reduction().is_some()
        && f.members.iter().all(|(_, nest)| nest.shape.len() == 1)
        && f.main().loads().all(|(tensor, _)| f.nest(tensor).is_none())
        && f.main().terms.iter().all(|(term, _)| term.index_terms().is_empty())
}

/// The digits of a row and of a column that some index adds up, innermost first.
pub(super) fn slides(f: &Function) -> Vec<(Digit, Digit)> {
    let indices = f.main().loads().flat_map(|(_, at)| at).filter(|_| is_plain(f));
    indices.filter_map(|at| digit(at, 0).zip(digit(at, 1))).sorted().dedup().collect()
}

/// The outermost loads and choices, each with all the indices that its value depends on.
pub fn loaded_terms(nest: &Nest) -> Vec<(TermId, Vec<&Index>)> {
    let mut terms = Vec::new();
    for (id, guards) in nest.reached_from(nest.root()) {
        if guards.is_empty() && matches!(nest.term(id), Term::Load { .. } | Term::Choose { .. }) {
            let parts = nest.reached_from(id).into_iter();
            terms.push((id, parts.flat_map(|(part, _)| nest.term(part).indices()).collect()));
        }
    }
    terms
}

/// The best first. There are none unless something slides.
pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    let (nest, [rows, columns]) = (f.main(), domain(f));
    let slides = slides(f);
    let Some((columns, &(inner, _))) = columns.as_fixed().zip(slides.first()) else {
        return Vec::new();
    };
    // With channels first it is the innermost axis that slides, so lanes share loads too.
    let lanes_share = inner.weight == 1;
    let run = if lanes_share { inner.extent } else { inner.weight };
    let width = Size::from(run).alignment(f.width(cx.machine, cx.tensors, &f.members).min(8));
    let (axis, _) = *slides.iter().find(|(row, _)| row.weight > 1).unwrap_or(&slides[0]);
    let last_columns = slides.iter().map(|(_, column)| column).find(|it| it.weight == 1);
    let spans = [Some(columns), last_columns.map(|it| it.extent)];
    let epilogue: usize = f.members.iter().map(|(_, nest)| nest.size()).sum();

    let with = |neighbours: i64| {
        let (sums, spacing) =
            (neighbours * width, if neighbours > 1 { axis.weight } else { width });
        let divides = axis.extent % neighbours == 0
            && spacing % width == 0
            && rows.is_multiple_of((spacing * neighbours).into());
        (divides && sums <= MOST_SUMS && (neighbours == 1 || axis.weight > 1)).then_some(())?;
        let fits = |span: &i64| {
            let size = span.saturating_mul(nest.size() as i64).saturating_add(epilogue as i64);
            columns % span == 0 && *span <= UNROLLED_STEPS / sums && size <= UNROLLED_SIZE / sums
        };
        let span = spans.into_iter().flatten().find(fits)?;
        let is_busy = cx.guess.of(rows) / sums >= BUSY_THREADS * cx.machine.processors;
        let is_good = if neighbours > 1 { is_busy } else { lanes_share && width > 1 };
        let line = spans[1].filter(|line| lanes_share && span % line == 0).unwrap_or(1);
        Some(Schedule { width, neighbours, spacing, span, line, is_good })
    };
    let mut all: Vec<_> = (1..=MOST_NEIGHBOURS).rev().filter_map(with).collect();
    all.sort_by_key(|it| !it.is_good);
    all
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { width, neighbours, span, .. } = self;
        write!(f, "reduce, {neighbours}x{width} windows a thread, {span} elements of them a round")
    }
}
