//! The reduce generator's shape for sliding windows: depthwise convolutions and pools.
//!
//! A thread takes a few neighbouring windows, and loads each element that they share once.

use std::collections::HashMap;
use std::fmt;

use super::function::Function;
use super::kernel::Kernel;
use super::site::Site;
use super::summand::{Summand, name_of};
use crate::graph::TensorId;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;

const THREADS: i64 = 128;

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
    width: i64,
    /// So many runs of them, `spacing` rows apart, whose windows overlap.
    neighbours: i64,
    spacing: i64,
    /// The columns of one round of the loop.
    span: i64,
    /// Lines of so many columns start in their middle. In a padded window that is the part which is
    /// aligned, and so loads widest.
    line: i64,
    /// Whether it has enough threads, and saves loads.
    pub is_good: bool,
}

/// One digit of a row's or a column's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Digit {
    weight: i64,
    extent: i64,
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

/// The kernel's one reduction, if all else has a value for each row and comes after it.
fn only_reduction(f: &Function) -> Option<(TensorId, &Nest)> {
    let mut reductions = f.members.iter().filter(|(_, nest)| nest.reduction.is_some());
    let (id, nest) = reductions.next()?;
    let is_plain = reductions.next().is_none()
        && f.members.iter().all(|(_, nest)| nest.shape.len() == 1)
        && nest.loads().all(|(tensor, _)| f.nest(tensor).is_none())
        && nest.terms.iter().all(|(term, _)| term.index_terms().is_empty());
    is_plain.then_some((*id, nest))
}

impl Schedule {
    /// The best first. There are none unless some index is a row's digit plus a column's.
    pub fn candidates(k: &Kernel, f: &Function, rows: Size, columns: Size) -> Vec<Schedule> {
        let (Some((_, nest)), Some(columns)) = (only_reduction(f), columns.as_fixed()) else {
            return Vec::new();
        };
        let indices = nest.loads().flat_map(|(_, at)| at);
        let mut slides: Vec<_> = indices.filter_map(|at| digit(at, 0).zip(digit(at, 1))).collect();
        slides.sort();
        let Some(&(inner, _)) = slides.first() else { return Vec::new() };
        // With channels first it is the innermost axis that slides, so lanes share loads too.
        let lanes_share = inner.weight == 1;
        let run = if lanes_share { inner.extent } else { inner.weight };
        let width = Size::from(run).alignment(f.width(k, &f.members).min(8));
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
                columns % span == 0
                    && *span <= UNROLLED_STEPS / sums
                    && size <= UNROLLED_SIZE / sums
            };
            let span = spans.into_iter().flatten().find(fits)?;
            let is_busy = rows.typical() / sums >= BUSY_THREADS * k.machine.processors;
            let is_good = if neighbours > 1 { is_busy } else { lanes_share && width > 1 };
            let line = spans[1].filter(|line| lanes_share && span % line == 0).unwrap_or(1);
            Some(Schedule { width, neighbours, spacing, span, line, is_good })
        };
        let mut all: Vec<_> = (1..=MOST_NEIGHBOURS).rev().filter_map(with).collect();
        all.sort_by_key(|it| !it.is_good);
        all
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { width, neighbours, span, .. } = self;
        write!(f, "reduce, {neighbours}x{width} windows a thread, {span} elements of them a round")
    }
}

pub fn generate(k: &mut Kernel, f: &Function, schedule: Schedule, [rows, columns]: [Size; 2]) {
    let Schedule { width, neighbours, spacing, span, line, .. } = schedule;
    let (id, nest) = only_reduction(f).expect("the schedule was made for this function");
    let (units, subgroup) = (rows.floor_div(width * neighbours), k.machine.subgroup_size);
    let threads =
        units.as_fixed().map_or(THREADS, |n| THREADS.min(div_ceil(n, subgroup) * subgroup));
    let thread = k.launch_threads(units.ceil_div(threads), threads);
    k.name(&thread, "id");
    let (unit, inside) = k.clamp(thread, units);
    k.name(&unit, "index");
    let (outer, inner) = (unit.quotient(spacing / width), unit.remainder(spacing / width));
    let run = |neighbour: i64| {
        let first = (&outer * neighbours + neighbour) * spacing + &inner * width;
        (0..width).map(|lane| &first + lane).collect()
    };
    let runs: Vec<Vec<Index>> = (0..neighbours).map(run).collect();

    k.when(&inside, |k| {
        let summand = Summand::of(nest);
        let start = vec![summand.identity(k); (neighbours * width) as usize];
        k.comment("Neighbouring windows overlap, and share their loads.");
        let sums = k.fold(columns.floor_div(span), start, |k, round, mut sums| {
            let mut loaded = Loaded::new(nest);
            for step in 0..span {
                let column = &round * span + (step / line * line + (step + line / 2) % line);
                for (run, sums) in runs.iter().zip(sums.chunks_mut(width as usize)) {
                    let site =
                        loaded.site(k, run.iter().map(|row| vec![row.clone(), column.clone()]));
                    let factors = summand.factors(k, &site);
                    for (lane, sum) in sums.iter_mut().enumerate() {
                        let new = summand.add(k, *sum, &factors, lane);
                        *sum = k.update(*sum, new, name_of(summand.combiner));
                    }
                }
            }
            sums
        });
        for (run, sums) in runs.iter().zip(sums.chunks(width as usize)) {
            let mut site = Site::new(run.iter().map(|row| vec![row.clone()]));
            site.members.insert(id, sums.to_vec());
            f.store(k, &mut site, 1, &[]);
        }
    });
}

/// The loads of a round so far, with their padding.
struct Loaded<'n, 'c> {
    nest: &'n Nest,
    /// The outermost loads and choices, each with all the indices that its value depends on.
    terms: Vec<(TermId, Vec<&'n Index>)>,
    values: HashMap<(TermId, Vec<Index>), Value<'c>>,
}

impl<'n, 'c> Loaded<'n, 'c> {
    fn new(nest: &'n Nest) -> Self {
        let mut terms = Vec::new();
        for (id, guards) in nest.reached_from(nest.root()) {
            if guards.is_empty() && matches!(nest.term(id), Term::Load { .. } | Term::Choose { .. })
            {
                let parts = nest.reached_from(id).into_iter();
                terms.push((id, parts.flat_map(|(part, _)| nest.term(part).indices()).collect()));
            }
        }
        Loaded { nest, terms, values: HashMap::new() }
    }

    /// A site that knows those terms. Only what is new is loaded.
    fn site(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        points: impl Iterator<Item = Vec<Index>>,
    ) -> Site<'c> {
        let mut site = Site::new(points);
        for (id, indices) in &self.terms {
            let key = |point: &Vec<Index>| (*id, indices.iter().map(|it| it.at(point)).collect());
            let keys: Vec<(TermId, Vec<Index>)> = site.points.iter().map(key).collect();
            let new =
                keys.iter().zip(&site.points).filter(|(key, _)| !self.values.contains_key(key));
            let (new, points): (Vec<_>, Vec<_>) = new.map(|(a, b)| (a.clone(), b.clone())).unzip();
            self.values.extend(new.into_iter().zip(Site::new(points).evaluate(k, self.nest, *id)));
            site.terms.insert(*id, keys.iter().map(|key| self.values[key]).collect());
        }
        site
    }
}
