//! Schedules of Attention with many queries, in which a workgroup takes a block of them.

use std::fmt;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::context::{Context, power_of_two};
use super::cost::{Usage, tiles};
use super::epilogue::Epilogue;
use super::function::Function;
use super::operand::{Axes, Operand};
use crate::graph::attention::{Attention, BATCH, COLUMN, DEPTH, KEY, Parts, QUERY};
use crate::graph::contraction::narrow;
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::Operation;
use crate::graph::scalar::Element;
use crate::graph::size::{Size, div_ceil};
use crate::layout;
use crate::layout::atom::{Atom, FMA, Fragment, Shape};
use crate::layout::convert::Conversion;
use crate::layout::shared::{SharedLayout, Skew};
use crate::layout::tiling::Tiling;
use crate::target::Machine;

/// A block's queries, and the teams along them and along the keys.
type Form = (i64, [i64; 2]);

const SCALAR: [Form; 5] = [(64, [16, 8]), (32, [8, 8]), (64, [16, 4]), (32, [8, 4]), (16, [4, 4])];
const MMA: [Form; 5] = [(128, [4, 1]), (128, [8, 1]), (64, [4, 1]), (32, [2, 1]), (16, [1, 1])];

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
    pub atom: &'static Atom,
    pub epilogue: Epilogue,
}

#[derive(Clone)]
pub struct Schedule {
    pub work: Rc<Work>,
    /// A workgroup's share of the queries, and of the result's columns.
    pub queries: i64,
    pub width: i64,
    /// The keys of one step.
    pub keys: i64,
    /// Of the tiles of queries and keys. If it covers a head, the queries are loaded once.
    pub depth: i64,
    /// Of both products.
    pub tiling: Tiling,
}

/// A schedule's tiles in shared memory.
pub struct Buffers {
    pub query: SharedLayout,
    pub key: SharedLayout,
    pub value: SharedLayout,
    /// Used unless the weights stay in registers.
    pub weights: SharedLayout,
    /// For opaque accumulators.
    pub exchange: Option<SharedLayout>,
}

impl Work {
    pub fn of(cx: Context, f: &Function) -> Rc<Work> {
        let (nest, parts) = (f.main(), Parts::of(f.main()));
        let Operation::Attention(attention) = nest.operation else {
            unreachable!("it is attention")
        };
        // An MMA needs the weights in the operands' type. Rounding them does no harm if the program
        // does so itself, or rounds its results.
        let wide = [parts.query, parts.key, parts.value];
        let for_mma = narrow(nest, wide).and_then(|terms| {
            let element = nest.terms[terms[0]].1;
            let is_rounded = attention.weighting.element == element
                || f.results.iter().all(|&result| cx.tensors[result].ty.element == element);
            Some((terms, cx.machine.mma(element).filter(|_| is_rounded)?))
        });
        let ([query, key, value], atom) = for_mma.unwrap_or((wide, &FMA));
        let (axes, extents) =
            (|rows, columns| Axes::new(&[BATCH], &[rows], &[columns]), nest.extents());
        Rc::new(Work {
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
            atom,
            epilogue: Epilogue::of(cx, f, axes(QUERY, COLUMN)),
        })
    }

    /// How many masks and biases a score takes.
    pub fn score_loads(&self) -> i64 {
        let terms = self.nest.reached_from(self.parts.score).into_iter();
        terms.filter(|(id, _)| matches!(self.nest.term(*id), Term::Load { .. })).count() as i64
    }
}

pub fn candidates(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let (machine, atom) = (cx.machine, work.atom);
    let forms: Vec<Form> = match () {
        () if atom.is_scalar() => SCALAR.into(),
        () if atom.c == Fragment::Opaque => [4, 2, 1].map(|n| (n * atom.block.m, [n, 1])).into(),
        () => MMA.into(),
    };
    let [depth, width] = [work.depth, work.width].map(|size| cx.guess.of(size));
    let mut all = Vec::new();
    for (queries, grid) in forms {
        let tiling = Tiling::new(atom, grid, machine.subgroup_size);
        let unit = match atom.c {
            Fragment::Opaque => (8 * tiling.threads() / queries).max(16),
            _ => atom.block.n * grid[layout::COLUMN],
        };
        let units = if cx.is_exhaustive { vec![unit, 2 * unit] } else { vec![unit] };
        let sizes = iproduct!(halvings(64), halvings(depth), halvings(width), units);
        let sizes = sizes.map(|(keys, deep, wide, unit)| {
            let depth = deep.max(shortest_line(machine, work, tiling, queries.min(keys)));
            (keys, depth, div_ceil(width.min(wide), unit) * unit)
        });
        let with = |(keys, depth, width)| Schedule {
            work: work.clone(),
            queries,
            width,
            keys,
            depth,
            tiling,
        };
        all.extend(sizes.unique().map(with));
    }
    all.sort_by_cached_key(|it| it.usage(cx).cycles(machine) as u128);
    let fitting = all.into_iter().filter(|it| it.fits(machine));
    match cx.is_exhaustive {
        true => fitting.collect(),
        false => fitting.filter(|it| it.is_lean(machine)).take(8).collect(),
    }
}

/// The power of two that covers a size, and its half, its quarter and so on down to 16.
fn halvings(size: i64) -> impl Iterator<Item = i64> + Clone {
    std::iter::successors(Some(power_of_two(size).min(256)), |&size| {
        (size > 16).then_some(size / 2)
    })
}

/// So many `lines` of this length give every thread a vector to load.
fn shortest_line(machine: &Machine, work: &Work, tiling: Tiling, lines: i64) -> i64 {
    (tiling.threads() * machine.vector_width(work.query.element) / lines).max(16)
}

impl Schedule {
    /// Of queries by keys. It leaves out the zeros that pad a head to the tiles' depth.
    pub fn scoring(&self) -> Shape {
        let step = if self.tiling.atom.is_scalar() { self.tiling.atom.block.k } else { 16 };
        let used =
            self.work.depth.as_fixed().map_or(self.depth, |depth| div_ceil(depth, step) * step);
        Shape::new(self.queries, self.keys, used.min(self.depth))
    }

    /// Of weights by values.
    pub fn weighing(&self) -> Shape {
        Shape::new(self.queries, self.width, self.keys)
    }

    /// How scores become the A of the second product.
    pub fn chaining(&self, machine: &Machine) -> Conversion {
        self.tiling.chaining([self.queries, self.keys], machine.subgroup_size)
    }

    pub fn buffers(&self, machine: &Machine) -> Buffers {
        let (work, tiling, element) = (&self.work, self.tiling, self.work.query.element);
        let padded =
            |shape, along| tiling.padded(element, shape, along, machine.vector_width(element));
        // Its tile may be wider than the workgroup's columns.
        let across = power_of_two(self.width).max(shortest_line(machine, work, tiling, self.keys));
        let mut weights = padded([self.queries, self.keys], layout::COLUMN);
        if let (Skew::Padded { padding, .. }, 4) = (&mut weights.skew, tiling.grid[layout::COLUMN])
        {
            // Eight threads write at once, so with four to a row they are in two rows.
            *padding *= 4;
        }
        let exchange = || tiling.slab(Element::F32, self.keys.max(self.width));
        Buffers {
            query: padded([self.queries, self.depth], work.query.along),
            key: padded([self.keys, self.depth], work.key.along),
            value: padded([across, self.keys], work.value.along),
            weights,
            exchange: (tiling.atom.c == Fragment::Opaque).then(exchange),
        }
    }

    fn fits(&self, machine: &Machine) -> bool {
        let (tiling, threads) = (self.tiling, self.tiling.threads());
        // The portable profile shuffles through memory, so it needs no whole subgroup.
        let is_portable = machine.profile.is_some_and(|profile| profile.is_portable);
        let has_work = self.keys >= tiling.atom.block.n * tiling.grid[layout::COLUMN]
            && self.keys * self.queries >= 4 * threads;
        if !has_work
            || threads > machine.max_threads
            || (threads < machine.subgroup_size && !is_portable)
        {
            return false;
        }

        let (Buffers { query, key, value, weights, exchange }, is_mma) =
            (self.buffers(machine), !tiling.atom.is_scalar());
        let weights = (self.chaining(machine) == Conversion::Shared).then_some(weights);
        let all = [query, key, value].into_iter().chain(weights).chain(exchange);
        let (tiles, slab) =
            (all.map(|it| it.bytes()).sum::<i64>(), tiling.slab(Element::F32, self.width));
        // A shader cannot put the results where tiles of another type were.
        let is_apart = machine.profile.is_some() && is_mma;
        let bytes = if is_apart { tiles + slab.bytes() } else { tiles.max(slab.bytes()) };
        // A shader may shuffle through a word for each thread.
        let spare = 4 * threads;
        bytes + spare <= machine.max_shared_bytes
    }

    /// Whether compilers keep it in registers.
    fn is_lean(&self, machine: &Machine) -> bool {
        let (work, Buffers { key, value, .. }) = (&self.work, self.buffers(machine));
        let held = [(&work.key, key), (&work.value, value)].map(|(operand, tile)| {
            if operand.async_width.is_some() { 0 } else { tile.shape.iter().product() }
        });
        let elements = self.queries * (self.keys + self.width) + held[0].max(held[1]);
        let registers = elements / self.tiling.threads();
        if let Conversion::Shuffle { .. } = self.chaining(machine) {
            // Lanes have copies of each other's operands, and a whole tile of those is loaded early.
            let operands = self.keys * self.scoring().k.max(self.width) / self.tiling.lanes;
            return registers + operands <= 168;
        }
        // A mask takes registers too, and more beside the tests of dynamic ends.
        let is_static = [work.batches, work.queries, work.keys].iter().all(|size| size.is_fixed());
        let has_room = !self.tiling.atom.is_scalar()
            && work.depth.is_fixed()
            && work.width.is_fixed()
            && (is_static || work.score_loads() == 0);
        registers <= if has_room { 128 } else { 112 }
    }

    pub fn usage(&self, cx: Context) -> Usage {
        let work = &self.work;
        let [batches, queries, keys, depth, width] =
            [work.batches, work.queries, work.keys, work.depth, work.width]
                .map(|it| cx.guess.of(it));
        let (rounds, length) = (tiles([depth], [self.depth]), (depth + self.width) as f64);
        let reloads = if rounds > 1.0 { self.queries as f64 * depth as f64 } else { 0.0 };
        Usage {
            groups: tiles([batches, queries, width], [1, self.queries, self.width]),
            steps: tiles([keys], [self.keys]),
            // Keys and values take turns.
            in_flight: 2.0,
            arithmetic_cycles: (self.queries * self.keys) as f64 * length / self.tiling.atom.rate,
            bytes: (self.keys as f64 * length + reloads) * work.key.element.bytes() as f64,
            stalls: rounds + 1.0,
            ..Usage::default()
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { queries, width, keys, depth, tiling, .. } = self;
        write!(f, "attention, {queries} queries by {keys} keys, {depth} deep, {width} wide, ")?;
        match tiling.grid {
            [_, parts] if tiling.atom.is_scalar() => write!(f, "{parts} threads a row"),
            [down, across] => write!(f, "MMA in {down}x{across} subgroups"),
        }
    }
}
