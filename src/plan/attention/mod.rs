//! Plans of Attention.

pub mod bounds;
pub mod decode;
pub mod flash;
pub mod live;
pub mod tiled;

use std::rc::Rc;

use super::Schedule;
use super::context::Context;
use super::cost::{Usage, ranked};
use super::epilogue::Epilogue;
use super::function::Function;
use super::operand::{Axes, Operand};
use crate::graph::attention::{Attention, BATCH, Band, COLUMN, DEPTH, KEY, Parts, QUERY};
use crate::graph::contraction::narrow;
use crate::graph::index::{self, Index};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::ScalarOp::{ExtF, MulF, TruncF};
use crate::graph::size::Size;
use crate::layout::atom::{Atom, FMA, Family, Fragment};
use crate::target::Machine;

/// So many schedules are worth timing.
const TIMED: usize = 8;

/// What there is to schedule.
pub struct Work {
    pub nest: Rc<Nest>,
    pub attention: Attention,
    pub parts: Parts,
    pub batches: Size,
    pub queries: Size,
    pub keys: Size,
    /// Of a key, and of a value.
    pub depth: Size,
    pub width: Size,
    pub query: Operand,
    pub key: Operand,
    pub value: Operand,
    /// Those that may make both products.
    pub atoms: Vec<&'static Atom>,
    pub epilogue: Epilogue,
    /// Of the live keys, as `bounds::of` gives them.
    pub bounds: Option<Nest>,
}

/// A score as a term of any float type, times a positive scale that can join the exponent's.
#[derive(Clone, Copy)]
pub struct Scaled {
    pub term: TermId,
    pub scale: f64,
}

/// The sizes of the work, at some guess.
pub struct Extents {
    batches: i64,
    queries: i64,
    keys: i64,
    depth: i64,
    width: i64,
    memory_bytes: f64,
}

fn operation(nest: &Nest) -> Attention {
    let Operation::Attention(attention) = nest.operation else { unreachable!("it is attention") };
    attention
}

/// The numbers by which an index divides, at any depth.
fn divisors(index: &Index) -> Vec<Size> {
    let of_atom = |(atom, _): &(index::Atom, Size)| match atom {
        index::Atom::Quotient(of, by) | index::Atom::Remainder(of, by) => {
            [divisors(of), vec![*by]].concat()
        }
        index::Atom::Var(..) => Vec::new(),
    };
    index.terms().iter().flat_map(of_atom).collect()
}

/// How many neighbours in the batch may have `term` in common, the most first.
fn head_groups(nest: &Nest, term: TermId) -> Vec<Size> {
    let (terms, batches) = (nest.reached_from(term), nest.shape[BATCH]);
    let indices = terms.iter().flat_map(|(id, _)| nest.term(*id).indices());
    let mut groups: Vec<Size> = indices.flat_map(divisors).chain([batches]).collect();
    groups.retain(|&it| it != 1 && batches.divided(it).is_some());
    groups.sort_by_key(|&it| (-it.typical(), it));
    groups.dedup();
    groups
}

impl Work {
    pub fn of(cx: Context, f: &Function) -> Work {
        let (nest, parts) = (f.main(), Parts::of(f.main()));
        let attention = operation(nest);
        // An MMA needs the weights in the operands' type. Rounding them does no harm if the program
        // does so itself, or rounds its results.
        let wide = [parts.query, parts.key, parts.value];
        // With a longer K, a lane's scores would not be its part of the next A. Opaque scores pass
        // through shared memory, to a lane or more for each query.
        let chains = |it: &Atom| match it.c {
            Fragment::Opaque => it.block.m <= cx.machine.subgroup_size,
            Fragment::Known { .. } => it.block.k <= it.block.n,
        };
        let suiting = |element| -> Vec<&Atom> {
            let suits = |it: &&Atom| it.family != Family::Wgmma && !it.rounds(element);
            cx.machine.atoms_for(element).filter(suits).filter(|it| chains(it)).collect()
        };
        let for_mma = narrow(nest, wide).filter(|terms| {
            let element = nest.terms[terms[0]].1;
            let is_rounded = attention.weighting.element == element
                || f.results.iter().all(|&result| cx.tensors[result].ty.element == element);
            is_rounded && !suiting(element).is_empty()
        });
        let [query, key, value] = for_mma.unwrap_or(wide);
        let mut atoms = suiting(nest.terms[query].1);
        atoms.extend(atoms.is_empty().then_some(&FMA));
        let (axes, extents) =
            (|rows, columns| Axes::new(&[BATCH], &[rows], &[columns]), nest.extents());
        Work {
            nest: nest.clone(),
            attention,
            parts,
            batches: extents[BATCH],
            queries: extents[QUERY],
            keys: extents[KEY],
            depth: extents[DEPTH],
            width: extents[COLUMN],
            query: Operand::new(cx, nest, query, axes(QUERY, DEPTH)),
            key: Operand::new(cx, nest, key, axes(KEY, DEPTH)),
            value: Operand::new(cx, nest, value, axes(COLUMN, KEY)),
            atoms,
            bounds: bounds::of(nest),
            epilogue: Epilogue::of(cx, f, axes(QUERY, COLUMN)),
        }
    }

    pub fn extents(&self, cx: Context) -> Extents {
        let [batches, queries, keys, depth, width] =
            [self.batches, self.queries, self.keys, self.depth, self.width]
                .map(|it| cx.guess.of(it));
        let memory_bytes = cx.bytes(self.key.tensor.into_iter().chain(self.value.tensor));
        Extents { batches, queries, keys, depth, width, memory_bytes }
    }

    /// How many keys a block of so many `queries` meets, on average.
    fn live_keys(&self, extents: &Extents, queries: i64) -> i64 {
        let Band { least, greatest } = self.attention.band;
        let first = least.map_or(0, |it| (extents.queries / 2 + it - queries / 2).max(0));
        let last = greatest.map_or(extents.keys, |it| (extents.queries + queries) / 2 + it);
        (last.min(extents.keys) - first).max(1)
    }

    /// A rounding stays unless the scale is a power of two, which changes only digits that no
    /// exponential shows.
    pub fn scaled_score(&self) -> Scaled {
        let (nest, mut score) = (&self.nest, Scaled { term: self.parts.score, scale: 1.0 });
        let argument = |term: TermId, wanted| match nest.term(term) {
            Term::Apply { op, args } if *op == wanted => Some(args[0]),
            _ => None,
        };
        let product = |term: TermId| match nest.term(term) {
            Term::Apply { op: MulF, args } if let Term::Constant(by) = nest.term(args[1]) => {
                Some((args[0], by.as_float()))
            }
            _ => None,
        };
        let rounded_product = |term: TermId| {
            let (wide, by) = product(argument(term, TruncF)?)?;
            let narrow =
                argument(wide, ExtF).filter(|&it| nest.terms[it].1 == nest.terms[term].1)?;
            (by.log2().fract() == 0.0).then_some((narrow, by))
        };
        loop {
            let widened = argument(score.term, ExtF).map(|it| (it, 1.0));
            let inner = widened.or(product(score.term)).or(rounded_product(score.term));
            let is_moderate = |&(_, by): &(TermId, f64)| by <= 1.0 && score.scale * by >= 1e-4;
            let Some((term, by)) = inner.filter(is_moderate) else { return score };
            score = Scaled { term, scale: score.scale * by };
        }
    }

    /// How many masks and biases a score takes.
    pub fn score_loads(&self) -> i64 {
        let terms = self.nest.reached_from(self.parts.score).into_iter();
        terms.filter(|(id, _)| matches!(self.nest.term(*id), Term::Load { .. })).count() as i64
    }
}

/// The best first.
pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    let (machine, work) = (cx.machine, Rc::new(Work::of(cx, f)));
    let (all, extents) = (all(cx, &work), work.extents(cx));
    if cx.is_exhaustive {
        return all.into_iter().filter(|it| fits(machine, it, false)).collect();
    }
    let mut ranked = ranked(machine, all, |it| usage(machine, it, &extents, 1));
    // Without copies in the background, a head in pieces costs more than the model knows.
    ranked.sort_by_key(|it| {
        !machine.async_copy && matches!(it, Schedule::Attention(it) if !it.has_whole_heads())
    });
    ranked.into_iter().filter(|it| fits(machine, it, true)).take(TIMED).collect()
}

fn all(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let mut decode = decode::all(cx, work);
    // Only these need no launch for their bounds. The most queries read the keys the fewest times.
    let fitting = decode.iter().filter(|it| it.fits(cx.machine)).map(|it| it.queries);
    if let Some(most) = fitting.max().filter(|_| work.bounds.is_some() && !cx.is_exhaustive) {
        decode.retain(|it| it.queries == most);
        return decode.into_iter().map(Schedule::Decode).collect();
    }
    let decode = decode.into_iter().map(Schedule::Decode);
    decode.chain(tiled::all(cx, work).into_iter().map(Schedule::Attention)).collect()
}

/// If it must be `lean`, in registers too.
fn fits(machine: &Machine, schedule: &Schedule, lean: bool) -> bool {
    match schedule {
        Schedule::Decode(it) => it.fits(machine),
        Schedule::Attention(it) => it.fits(machine) && (!lean || it.is_lean(machine)),
        _ => unreachable!("it is a schedule of attention"),
    }
}

/// With the keys in so many `parts`.
fn usage(machine: &Machine, schedule: &Schedule, extents: &Extents, parts: i64) -> Usage {
    let usage = match schedule {
        Schedule::Decode(it) => it.usage(extents, parts),
        Schedule::Attention(it) => it.usage(machine, extents, parts),
        _ => unreachable!("it is a schedule of attention"),
    };
    let partials = (4 * parts * extents.width) as f64 * (extents.batches * extents.queries) as f64;
    Usage { memory_bytes: usage.memory_bytes + 2.0 * partials, ..usage }
}
