//! Schedules of Attention with many queries, in which a workgroup takes a block of them.

use std::fmt;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::{Extents, Work};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::{Size, div_ceil};
use crate::layout;
use crate::layout::atom::{Atom, Family, Fragment, Shape, Side};
use crate::layout::convert::Conversion;
use crate::layout::shared::{BARRIER_BYTES, SharedLayout, Skew};
use crate::layout::tiling::Tiling;
use crate::plan::context::{Context, power_of_two};
use crate::plan::cost::{BARRIER_CYCLES, Usage, tiles};
use crate::target::Machine;

/// A block's queries, and the teams along them and along the keys.
type Form = (i64, [i64; 2]);

const SCALAR: [Form; 5] = [(64, [16, 8]), (32, [8, 8]), (64, [16, 4]), (32, [8, 4]), (16, [4, 4])];

/// The subgroups of a block, and the atoms that each has along its queries.
const MMA: [(i64, i64); 5] = [(4, 2), (8, 1), (4, 1), (2, 1), (1, 1)];

/// Of a line of a swizzled tile, in elements.
const PANEL: i64 = 64;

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
    /// Copies of the tiles of keys and of values.
    pub stages: i64,
    /// So many workgroups share the keys: see `flash.rs`.
    pub parts: Size,
}

/// A schedule's tiles in shared memory.
pub struct Buffers {
    /// Unless lanes load their own queries.
    pub query: Option<SharedLayout>,
    pub key: SharedLayout,
    pub value: SharedLayout,
    /// Used unless the weights stay in registers.
    pub weights: SharedLayout,
    /// For opaque accumulators.
    pub exchange: Option<SharedLayout>,
}

/// In no order, and whether they fit or not.
pub fn all(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let machine = cx.machine;
    let forms = |&atom: &&'static Atom| {
        let of_subgroups = |&(count, each): &(i64, i64)| (count * each * atom.block.m, [count, 1]);
        let forms: Vec<Form> = match () {
            () if atom.is_scalar() => SCALAR.into(),
            () if atom.c == Fragment::Opaque => MMA[2..].iter().map(of_subgroups).collect(),
            () => MMA.iter().map(of_subgroups).collect(),
        };
        forms.into_iter().map(move |form| (atom, form))
    };
    let [depth, width] = [work.depth, work.width].map(|size| cx.guess.of(size));
    let mut all = on_warpgroups(cx, work);
    let is_async = work.key.async_width.is_some() && work.value.async_width.is_some();
    for (atom, (queries, grid)) in work.atoms.iter().flat_map(forms) {
        let tiling = Tiling::new(atom, grid, machine.subgroup_size);
        let unit = match atom.c {
            Fragment::Opaque => (8 * tiling.threads() / queries).max(atom.block.n).max(16),
            _ => atom.block.n * grid[layout::COLUMN],
        };
        let units = if cx.is_exhaustive { vec![unit, 2 * unit] } else { vec![unit] };
        let sizes = iproduct!(halvings(64), halvings(depth), halvings(width), units);
        let sizes = sizes.map(|(keys, deep, wide, unit)| {
            let depth = deep.max(shortest_line(machine, work, tiling, queries.min(keys)));
            (keys, depth, div_ceil(width.min(wide), unit) * unit)
        });
        for (keys, depth, width) in sizes.unique() {
            let most = if is_async && work.depth.is_at_most(depth) { 3 } else { 1 };
            let (work, parts) = (work.clone(), 1.into());
            let single = Schedule { work, queries, width, keys, depth, tiling, stages: 1, parts };
            all.extend((1..=most).map(|stages| Schedule { stages, ..single.clone() }));
        }
    }
    all
}

fn on_warpgroups(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let atom = cx.machine.atoms_for(work.query.element).find(|it| it.family == Family::Wgmma);
    let is_mapped = work.key.tensor_map.is_some() && work.value.tensor_map.is_some();
    let Some((atom, depth)) = atom.zip(work.depth.as_fixed()).filter(|_| is_mapped) else {
        return Vec::new();
    };
    let [depth, width] =
        [depth, cx.guess.of(work.width).min(256)].map(|it| div_ceil(it, PANEL) * PANEL);
    let with = |(teams, keys, stages)| {
        let tiling = Tiling::new(atom, [teams, 1], cx.machine.subgroup_size);
        let (work, queries) = (work.clone(), tiling.slab_rows());
        Schedule { work, queries, width, keys, depth, tiling, stages, parts: 1.into() }
    };
    iproduct!([2, 1], [128, 64], [2, 3]).map(with).collect()
}

/// The power of two that covers a size, and its half, its quarter and so on down to 16.
fn halvings(size: i64) -> impl Iterator<Item = i64> + Clone {
    std::iter::successors(Some(power_of_two(size).min(256)), |&size| {
        (size > 16).then_some(size / 2)
    })
}

/// So many `lines` of this length give every thread a vector to load.
fn shortest_line(machine: &Machine, work: &Work, tiling: Tiling, lines: i64) -> i64 {
    (tiling.threads() * machine.vector_width(work.query.element) / lines)
        .max(tiling.atom.block.k)
        .max(16)
}

impl Schedule {
    /// Of queries by keys. It leaves out the zeros that pad a head to the tiles' depth.
    pub fn scoring(&self) -> Shape {
        let step = self.tiling.atom.block.k;
        let used =
            self.work.depth.as_fixed().map_or(self.depth, |depth| div_ceil(depth, step) * step);
        Shape::new(self.queries, self.keys, used.min(self.depth))
    }

    pub fn has_whole_heads(&self) -> bool {
        self.work.depth.is_at_most(self.depth) && self.work.width.is_at_most(self.width)
    }

    /// Of weights by values.
    pub fn weighing(&self) -> Shape {
        Shape::new(self.queries, self.width, self.keys)
    }

    /// How scores become the A of the second product.
    pub fn chaining(&self, machine: &Machine) -> Conversion {
        self.tiling.chaining([self.queries, self.keys], machine.subgroup_size)
    }

    /// The registers of a thread's scores and results, with their masks and the weights on their way.
    fn sums(&self) -> i64 {
        let weights = if self.tiling.is_on_warpgroups() { self.keys / 2 } else { 0 };
        let masks = if self.tiling.is_on_warpgroups() {
            self.work.score_loads().min(1) * self.keys
        } else {
            0
        };
        self.queries * (self.keys + self.width + weights + masks) / self.tiling.threads()
    }

    /// How many registers sums and queries may take.
    fn room(&self, machine: &Machine) -> i64 {
        let work = &self.work;
        // A mask takes registers too, and more beside the tests of dynamic ends.
        let is_static = [work.batches, work.queries, work.keys].iter().all(|size| size.is_fixed());
        let is_plain =
            !self.tiling.atom.is_scalar() && work.depth.is_fixed() && work.width.is_fixed();
        let is_async = work.key.async_width.is_some() && work.value.async_width.is_some();
        match () {
            () if self.tiling.is_on_warpgroups() => 192,
            () if self.tiling.atom.family == Family::Simdgroup => 80,
            () if is_plain
                && self.tiling.atom.family == Family::Mfma
                && work.score_loads() == 0 =>
            {
                144
            }
            () if is_plain && is_async && machine.votes && work.score_loads() == 0 => 160,
            () if is_plain && (is_static || work.score_loads() == 0) => 128,
            () => 112,
        }
    }

    /// The registers in which a thread keeps its queries from block to block, if it does.
    pub fn held_queries(&self, machine: &Machine) -> Option<i64> {
        let operand =
            self.tiling.operand(Side::A, self.scoring()).filling(layout::COLUMN, self.scoring().k);
        let registers = operand.register_count() * self.work.query.element.bytes() as i64 / 4;
        let can = machine.votes
            && !self.tiling.atom.is_scalar()
            && self.work.depth.is_at_most(self.depth);
        Some(registers).filter(|it| can && self.sums() + it <= self.room(machine))
    }

    /// What a thread should be allowed.
    pub fn registers(&self, machine: &Machine) -> i64 {
        // The scores, each mask or bias that they load, and the results.
        let sums = self.queries * ((1 + self.work.score_loads()) * self.keys + self.width);
        let rest = if self.tiling.atom.is_scalar() { 96 } else { 128 };
        sums / self.tiling.threads() + self.held_queries(machine).unwrap_or(0) + rest
    }

    /// With two warpgroups at work, the producer is a third, whose registers they take.
    pub fn producers(&self) -> i64 {
        match self.tiling.is_on_warpgroups() {
            true if self.tiling.grid[layout::ROW] > 1 => self.tiling.lanes,
            true => 32,
            false => 0,
        }
    }

    /// The workgroups of each part.
    pub fn groups(&self) -> [Size; 3] {
        let work = &self.work;
        [work.batches, work.queries.ceil_div(self.queries), work.width.ceil_div(self.width)]
    }

    pub fn buffers(&self, machine: &Machine) -> Buffers {
        let (work, tiling, element) = (&self.work, self.tiling, self.work.query.element);
        let padded = |shape, along| {
            let padded = tiling.shared(element, shape, along, machine.vector_width(element));
            SharedLayout {
                skew: if tiling.is_on_warpgroups() { Skew::Swizzled } else { padded.skew },
                ..padded
            }
        };
        let staged = |shape, along| SharedLayout { stages: self.stages, ..padded(shape, along) };
        // Its tile may be wider than the workgroup's columns.
        let across = match tiling.is_on_warpgroups() {
            true => self.width,
            false => power_of_two(self.width).max(shortest_line(machine, work, tiling, self.keys)),
        };
        let mut weights = padded([self.queries, self.keys], layout::COLUMN);
        if let (Skew::Padded { padding, .. }, 4) = (&mut weights.skew, tiling.grid[layout::COLUMN])
        {
            // Eight threads write at once, so with four to a row they are in two rows.
            *padding *= 4;
        }
        let exchange = || tiling.slab(Element::F32, self.keys.max(self.width));
        Buffers {
            query: (tiling.atom.takes_words() || self.held_queries(machine).is_none())
                .then(|| padded([self.queries, self.depth], work.query.along)),
            key: staged([self.keys, self.depth], work.key.along),
            value: staged([across, self.keys], work.value.along),
            weights,
            exchange: (tiling.atom.c == Fragment::Opaque).then(exchange),
        }
    }

    pub fn fits(&self, machine: &Machine) -> bool {
        let (tiling, threads) = (self.tiling, self.tiling.threads());
        // The portable profile shuffles through memory, so it needs no whole subgroup.
        let is_portable = machine.profile.is_some_and(|profile| profile.is_portable);
        let has_work = self.keys
            >= (tiling.atom.block.n * tiling.grid[layout::COLUMN]).max(tiling.atom.block.k)
            && self.keys * self.queries >= 4 * threads;
        if !has_work
            || threads > machine.max_threads
            || (threads < machine.subgroup_size && !is_portable)
        {
            return false;
        }

        let (Buffers { query, key, value, weights, exchange }, is_mma) =
            (self.buffers(machine), !tiling.atom.is_scalar());
        if tiling.is_on_warpgroups() {
            let (own, outlet) = (query.map_or(0, |it| it.bytes()), tiling.outlet().bytes());
            let rest =
                if self.held_queries(machine).is_some() { own.max(outlet) } else { own + outlet };
            return key.bytes() + value.bytes() + rest + BARRIER_BYTES <= machine.max_shared_bytes
                && self.sums() <= self.room(machine)
                && self.depth <= 256;
        }
        let weights = (self.chaining(machine) == Conversion::Shared).then_some(weights);
        let all = [key, value].into_iter().chain(query).chain(weights).chain(exchange);
        let (tiles, slab) = (
            all.map(|it| it.bytes()).sum::<i64>(),
            tiling.piece_of_slab(Element::F32, self.width, machine.max_shared_bytes),
        );
        // A shader cannot put the results where tiles of another type were.
        let is_apart = machine.profile.is_some() && is_mma;
        let bytes = if is_apart { tiles + slab.bytes() } else { tiles.max(slab.bytes()) };
        // A shader may shuffle through a word for each thread.
        let spare = if machine.profile.is_some() { 4 * threads } else { 0 };
        bytes + spare <= machine.max_shared_bytes
    }

    /// Whether compilers keep it in registers.
    pub fn is_lean(&self, machine: &Machine) -> bool {
        if self.tiling.is_on_warpgroups() {
            return true;
        }
        let (work, Buffers { key, value, .. }) = (&self.work, self.buffers(machine));
        let held = [(&work.key, key), (&work.value, value)].map(|(operand, tile)| {
            if operand.async_width.is_some() { 0 } else { tile.shape.iter().product() }
        });
        let in_register =
            if self.tiling.atom.wants_k_major() { 4 / key.element.bytes() as i64 } else { 1 };
        let elements = self.queries * (self.keys + self.width) + held[0].max(held[1]) / in_register;
        let registers = elements / self.tiling.threads();
        if let Conversion::Shuffle { .. } = self.chaining(machine) {
            // Lanes have copies of each other's operands, and a whole tile of those is loaded early.
            let operands = self.keys * self.scoring().k.max(self.width) / self.tiling.lanes;
            return registers + operands <= 144;
        }
        registers <= self.room(machine)
    }

    pub fn usage(&self, machine: &Machine, extents: &Extents, parts: i64) -> Usage {
        let (work, tiling, &Extents { batches, queries, depth, width, .. }) =
            (&self.work, self.tiling, extents);
        let (rounds, element) = (tiles([depth], [self.depth]), work.key.element.bytes() as f64);
        let (held, threads) = (self.held_queries(machine), tiling.threads());
        let [first, second] = [self.scoring(), self.weighing()];
        let ([q, k], [p, v]) = (tiling.reads(first), tiling.reads(second));
        let reads = [
            k + if held.is_some() { 0.0 } else { q },
            v + if tiling.atom.is_scalar() { p } else { 0.0 },
        ];
        let products = [
            (rounds, Usage::of_product(tiling, first, reads[0] * element)),
            (1.0, Usage::of_product(tiling, second, reads[1] * element)),
        ];
        let both = |field: fn(&Usage) -> f64| {
            products.iter().map(|(times, it)| times * field(it)).sum::<f64>()
        };

        let reloads = if rounds > 1.0 { self.queries * depth } else { 0 };
        let copied = self.keys * (depth + self.width) + reloads;
        let copying =
            if tiling.is_on_warpgroups() { 0.0 } else { work.key.instructions(machine, copied) };
        let per_score = 7 + 3 * work.score_loads();
        let rescaled = if machine.votes && work.key.element.is_half() {
            0
        } else {
            self.width + 2 * self.keys
        };
        let softmax = (self.queries * (self.keys * per_score + rescaled + 16 * tiling.grid[1])
            + 40 * threads)
            / 32;
        let Buffers { query, key, value, .. } = self.buffers(machine);
        let (is_async, bytes) = (work.key.async_width.is_some(), copied as f64 * element);
        // Each round over a deep head waits for its own loads.
        let in_flight =
            if is_async && rounds == 1.0 { self.stages as f64 - 0.5 } else { 1.0 / (rounds + 1.0) };
        Usage {
            groups: tiles([batches, queries, width], [1, self.queries, self.width]) * parts as f64,
            threads,
            shared_bytes: query.map_or(0, |it| it.bytes()) + key.bytes() + value.bytes(),
            registers: self.sums() + held.unwrap_or(0) + 72,
            steps: (tiles([work.live_keys(extents, self.queries)], [self.keys]) / parts as f64)
                .ceil(),
            in_flight,
            mma_cycles: both(|it| it.mma_cycles),
            instructions: both(|it| it.instructions) + copying + softmax as f64,
            shared_traffic: both(|it| it.shared_traffic) + bytes,
            bytes,
            held_cycles: both(|it| it.held_cycles) + (rounds + 1.0) * BARRIER_CYCLES,
            other_cycles: (800 + 10 * self.sums()) as f64
                + 2.0 * copying * (self.stages * 32) as f64 / threads as f64,
            memory_bytes: extents.memory_bytes,
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { queries, width, keys, depth, tiling, .. } = self;
        write!(f, "attention, {queries} queries by {keys} keys, {depth} deep, {width} wide, ")?;
        if self.stages > 1 {
            write!(f, "{} stages, ", self.stages)?;
        }
        match tiling.grid {
            [_, parts] if tiling.atom.is_scalar() => write!(f, "{parts} threads a row"),
            _ if tiling.is_on_warpgroups() => write!(f, "TMA and wgmma"),
            _ => write!(f, "{tiling}"),
        }?;
        if self.parts != 1 { write!(f, ", keys split") } else { Ok(()) }
    }
}
