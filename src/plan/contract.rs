//! Schedules of Contract.

use std::collections::HashSet;
use std::fmt;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::context::Context;
use super::cost::{BARRIER_CYCLES, Usage, ranked, tiles};
use super::epilogue::Epilogue;
use super::function::{Function, Member};
use super::operand::{Axes, Operand};
use crate::graph::contraction::{factors, narrow};
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::Operation;
use crate::graph::size::{Size, div_ceil};
use crate::layout::atom::{Atom, FMA, Family, Shape, Side};
use crate::layout::shared::{BARRIER_BYTES, SharedLayout, Skew};
use crate::layout::tiling::Tiling;
use crate::target::Machine;

/// Of a row of A in one slice's K step.
const STEP_BYTES: i64 = 64;

/// M and N of a tile, and the teams along each.
type Form = ([i64; 2], [i64; 2]);

/// Biggest first.
const SCALAR: [Form; 7] = [
    ([128, 128], [16, 16]),
    ([128, 64], [16, 16]),
    ([64, 64], [16, 16]),
    ([32, 32], [8, 8]),
    ([16, 64], [4, 16]),
    ([64, 16], [16, 4]),
    ([16, 32], [4, 8]),
];
const MMA: [Form; 15] = [
    ([256, 256], [2, 4]),
    ([256, 128], [4, 2]),
    ([128, 256], [2, 4]),
    ([128, 128], [2, 2]),
    ([128, 128], [2, 4]),
    ([256, 64], [4, 1]),
    ([128, 64], [2, 2]),
    ([128, 64], [2, 1]),
    ([64, 64], [2, 2]),
    ([64, 64], [1, 1]),
    ([64, 32], [1, 1]),
    ([32, 64], [2, 2]),
    ([32, 32], [2, 2]),
    ([32, 32], [1, 1]),
    ([16, 32], [1, 2]),
];
const WARPGROUPS: [Form; 7] = [
    ([128, 256], [2, 1]),
    ([128, 128], [2, 1]),
    ([128, 64], [2, 1]),
    ([64, 256], [1, 1]),
    ([64, 128], [1, 1]),
    ([64, 64], [1, 1]),
    ([64, 32], [1, 1]),
];

/// The registers of each thread, where three warps share a processor's partition.
const EQUAL_SHARE: i64 = 168;

/// So many are worth timing.
const TIMED: usize = 8;

/// What there is to schedule.
pub struct Work {
    pub batches: Size,
    pub m: Size,
    pub n: Size,
    pub k: Size,
    pub a: Operand,
    /// One for each product, as a gated MLP has two.
    pub b: Vec<Operand>,
    pub epilogue: Epilogue,
}

#[derive(Clone)]
pub struct Schedule {
    pub work: Rc<Work>,
    /// A workgroup's share of each product, and its K step.
    pub tile: Shape,
    /// Copies of the operands' tiles: one is in use while the others load.
    pub stages: i64,
    pub tiling: Tiling,
    pub is_swizzled: bool,
    /// Whether a workgroup takes tile after tile, and loads the next while it stores the last.
    pub is_persistent: bool,
    /// So many workgroups, one above the other, load their B together by multicast.
    pub cluster: i64,
}

/// The sizes of the work, at some guess.
struct Extents {
    tiled: [i64; 3],
    k: i64,
    /// To copy an element of A, and of B.
    instructions: [f64; 2],
    memory_bytes: f64,
}

impl Work {
    fn of(cx: Context, f: &Function) -> Option<Work> {
        let (nest, sides) = (f.main(), |nest: &Nest| {
            let wide = factors(nest)?;
            let for_mma =
                narrow(nest, wide).filter(|[a, _]| cx.machine.multiplies(nest.terms[*a].1));
            Some(for_mma.unwrap_or(wide))
        });
        let Operation::Contract(it) = &nest.operation else { return None };
        let right = |(_, nest): &Member| {
            let axes = Axes::new(&it.batch, &it.n, &it.k);
            Some(Operand::new(cx, nest, sides(nest)?[1], axes).in_pieces(cx))
        };
        Some(Work {
            batches: nest.volume(&it.batch),
            m: nest.volume(&it.m),
            n: nest.volume(&it.n),
            k: nest.volume(&it.k),
            a: Operand::new(cx, nest, sides(nest)?[0], Axes::new(&it.batch, &it.m, &it.k)),
            b: f.operations().map(right).collect::<Option<_>>()?,
            epilogue: Epilogue::of(cx, f, Axes::new(&it.batch, &it.m, &it.n)),
        })
    }

    fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.a].into_iter().chain(self.b.iter().flat_map(Operand::sources))
    }

    pub fn is_async(&self) -> bool {
        self.operands().all(|it| it.async_width.is_some())
    }

    /// Whether whole vectors load with no test and no arithmetic.
    fn is_plain(&self, machine: &Machine) -> bool {
        self.operands().all(|it| {
            let vector = machine.vector_width(it.element);
            matches!(it.nest.term(it.term), Term::Load { .. })
                && it.extents[it.along].alignment(vector) == vector
        })
    }

    fn is_mapped(&self) -> bool {
        self.operands().all(|it| it.tensor_map.is_some())
    }

    fn extents(&self, cx: Context) -> Extents {
        let (left, right) = (&self.a, self.b[0].sources()[0]);
        Extents {
            tiled: [self.batches, self.m, self.n].map(|it| cx.guess.of(it)),
            k: cx.guess.of(self.k),
            instructions: [left, right].map(|it| it.instructions(cx.machine, 1)),
            memory_bytes: cx.bytes(self.operands().filter_map(|it| it.tensor)),
        }
    }
}

/// The best first. A machine with little room may have only an odd one, or one without its MMA.
pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    let sensible = listed(cx, f);
    if !sensible.is_empty() {
        return sensible;
    }
    let scalar = Machine { atoms: &[], ..cx.machine.clone() };
    let best = |machine| {
        let all = listed(Context { machine, is_exhaustive: true, ..cx }, f);
        ranked(machine, all, |it| it.usage(Context { machine, ..cx })).into_iter().next()
    };
    Vec::from_iter([cx.machine, &scalar].into_iter().find_map(best))
}

fn listed(cx: Context, f: &Function) -> Vec<Schedule> {
    let Some(work) = Work::of(cx, f).map(Rc::new) else { return Vec::new() };
    let (machine, element, extents) = (cx.machine, work.a.element, work.extents(cx));
    // Of those with one M, the first loads the most at once.
    let atoms = machine.atoms_for(element).unique_by(|it| (it.shape.m, it.family == Family::Wgmma));
    let mut atoms: Vec<&Atom> = atoms.sorted_by_key(|it| it.family == Family::Wgmma).collect();
    atoms.extend(atoms.is_empty().then_some(&FMA));
    let mut all = Vec::new();
    for atom in atoms {
        let forms = match atom.family {
            Family::Fma => &SCALAR[..],
            Family::Wgmma => &WARPGROUPS,
            _ => &MMA,
        };
        let is_big = atom.family == Family::Wgmma;
        let depths = if is_big { &[2, 4][..] } else { &[1, 2] };
        let slices = if is_big { &[1][..] } else { &[1, 2, 4, 8] };
        let stages =
            if work.is_async() || cx.is_exhaustive { &[2, 3, 4, 6, 8, 1][..] } else { &[2, 3, 1] };
        let is_whole = |([m, n], [down, across]): &&Form| {
            m % (atom.block.m * down) == 0 && n % (atom.block.n * across) == 0
        };
        let forms = forms.iter().filter(is_whole);
        for (&([m, n], grid), depth, &slices, &stages) in iproduct!(forms, depths, slices, stages) {
            let step = (STEP_BYTES / element.bytes() as i64).max(atom.block.k);
            let tile = Shape::new(m, n, step * depth * slices);
            let tiling = Tiling { slices, ..Tiling::new(atom, grid, machine.subgroup_size) };
            let (is_swizzled, work) = (is_big, work.clone());
            let plain = Schedule {
                work,
                tile,
                stages,
                tiling,
                is_swizzled,
                is_persistent: false,
                cluster: 1,
            };
            if tiling.threads() <= machine.max_threads
                && stages >= plain.fewest_stages()
                && (cx.is_exhaustive || plain.is_sensible(machine, &extents))
            {
                let is_alone = |it: &Schedule| {
                    let usage = it.usage_at(&extents);
                    usage.resident(machine) == 1
                        && (cx.is_exhaustive || usage.groups > machine.processors as f64)
                };
                let may_persist = plain.uses_tma() && is_alone(&plain);
                let may_pair = machine.has_clusters
                    && plain.uses_tma()
                    && m >= 128
                    && (cx.is_exhaustive || extents.tiled[1] > m);
                let turns = [true, false].into_iter().filter(|&it| may_persist || !it);
                for (is_persistent, cluster) in iproduct!(turns, 1..=1 + i64::from(may_pair)) {
                    all.push(Schedule { is_persistent, cluster, ..plain.clone() });
                }
            }
        }
    }
    if cx.is_exhaustive {
        // A tuning file may come from a target with less room, where only the swizzled one fits.
        return all.into_iter().flat_map(Schedule::layouts).filter(|it| it.fits(machine)).collect();
    }
    // Of each tile the best, so that tuning has a wide choice.
    let mut seen = HashSet::new();
    let ranked = ranked(machine, all, |it| it.usage_at(&extents)).into_iter();
    let fitting = ranked
        .filter(|it| it.ring_bytes() <= machine.max_shared_bytes)
        .filter_map(|it| it.layouts().find(|it| it.fits(machine)));
    let is_new = |it: &Schedule| seen.insert((it.tile.m, it.tile.n, it.tiling.grid, it.cluster));
    fitting.filter(is_new).take(TIMED).collect()
}

impl Schedule {
    /// The tiles of all its products, side by side.
    fn joint(&self) -> Shape {
        Shape { n: self.tile.n * self.work.b.len() as i64, ..self.tile }
    }

    /// Of a thread.
    fn sums(&self) -> i64 {
        self.tile.m * self.joint().n * self.tiling.slices / self.tiling.threads()
    }

    /// Whether the cost model is to rank it.
    fn is_sensible(&self, machine: &Machine, extents: &Extents) -> bool {
        let (Shape { m, n, k }, tiling) = (self.joint(), self.tiling);
        let is_least = tiling.slices == 1
            && k == (STEP_BYTES / self.work.a.element.bytes() as i64).max(tiling.atom.block.k);
        let useful = match self.work.is_async() {
            true => div_ceil(extents.k, k) + 1 + self.lag(),
            false => 2 + self.lag(),
        };
        // With two stages, an MMA that runs in the background would leave no slack for the loads.
        let fewest = if tiling.is_on_warpgroups() { 3 } else { 1 };
        (fewest..=useful.max(3)).contains(&self.stages)
            && (is_least || k <= extents.k)
            && (tiling.slices == 1 || (m * n <= 128 * 64 && 4 * k <= extents.k))
            && (tiling.threads() >= if tiling.lanes > 1 { 64.min(2 * tiling.lanes) } else { 64 } && self.registers() * tiling.threads() <= machine.processor.registers)
            // Only NVIDIA's compiler and AMD's are known to keep more in registers.
            && (self.work.is_async() || tiling.atom.wants_k_major() || m * n <= 128 * 128)
    }

    /// With one, the next tiles wait in registers. That suits GPUs with little shared memory for their MMAs.
    fn fewest_stages(&self) -> i64 {
        match self.tiling.atom.family {
            Family::Mfma | Family::Wmma | Family::Simdgroup => 1,
            _ => 2 + self.lag(),
        }
    }

    /// The registers of a thread's share of the next tiles.
    pub fn prefetched(&self) -> i64 {
        self.ring_bytes() / self.stages / 4 / self.tiling.threads()
    }

    /// The stages that MMAs still read when the threads that load them have gone on.
    fn lag(&self) -> i64 {
        (self.tiling.is_on_warpgroups() && !self.uses_tma()).into()
    }

    /// Of all stages, without padding.
    fn ring_bytes(&self) -> i64 {
        let Shape { m, n, k } = self.joint();
        self.stages * (m + n) * k * self.work.a.element.bytes() as i64
    }

    /// Of a thread, roughly.
    pub fn registers(&self) -> i64 {
        let sums = self.sums();
        match self.tiling.is_on_warpgroups() {
            true if self.uses_tma() => sums + if self.work.epilogue.has_work { 80 } else { 32 },
            true => sums + if self.work.epilogue.has_work { 96 } else { 64 },
            false if self.tiling.atom.wants_k_major() => sums * 5 / 4 + self.prefetched() + 40,
            false => sums * 4 / 3 + 40,
        }
    }

    /// Itself, and then swizzled, which needs no padding but costs an xor for each address.
    fn layouts(self) -> impl Iterator<Item = Schedule> {
        let swizzled = (self.tiling.atom.family == Family::MmaSync)
            .then(|| Schedule { is_swizzled: true, ..self.clone() });
        [self].into_iter().chain(swizzled)
    }

    fn fits(&self, machine: &Machine) -> bool {
        let (Shape { m, n, k }, element) = (self.tile, self.work.a.element);
        let (threads, is_mma) = (self.tiling.threads(), !self.tiling.atom.is_scalar());
        // An operand that passes through registers would crowd out a big tile's accumulators.
        let held = if self.tiling.is_on_warpgroups() { 64 } else { 32 };
        let is_crowded = match () {
            () if !is_mma => self.sums() > 64,
            () if self.tiling.atom.wants_k_major() => {
                let most = if self.tiling.atom.family == Family::Mfma && self.work.is_plain(machine)
                {
                    160
                } else {
                    96
                };
                self.sums() + self.prefetched() > most
            }
            () if !self.work.is_async() => self.sums() > held,
            () => self.sums() > 128,
        };
        let of_b = self.work.b.iter().map(|it| self.shared_layout(machine, it, Side::B));
        let layouts: Vec<_> =
            of_b.chain([self.shared_layout(machine, &self.work.a, Side::A)]).collect();
        let tiles: i64 = layouts.iter().map(SharedLayout::bytes).sum();
        let slab =
            self.tiling.piece_of_slab(self.work.a.nest.element(), n, machine.max_shared_bytes);
        let bytes = match () {
            () if self.uses_tma() => tiles + self.tiling.outlet().bytes() + BARRIER_BYTES,
            // A shader cannot put the results where operands of another type were.
            () if machine.profile.is_some() && is_mma => tiles + slab.bytes(),
            () => tiles.max(slab.bytes()),
        };
        // A tile needs at least a vector for every thread.
        m.min(n) * k * element.bytes() as i64 / machine.vector_bytes >= threads
            && !is_crowded
            && self.work.b.iter().flat_map(|it| &it.pieces).all(|(start, _)| start % n == 0)
            && layouts.iter().all(SharedLayout::is_possible)
            && threads <= machine.max_threads
            && bytes <= machine.max_shared_bytes
    }

    pub fn shared_layout(&self, machine: &Machine, operand: &Operand, side: Side) -> SharedLayout {
        let Operand { element, along, .. } = *operand;
        let padded =
            self.tiling.shared(element, self.tile.of(side), along, machine.vector_width(element));
        let skew = if self.is_swizzled { Skew::Swizzled } else { padded.skew };
        SharedLayout { stages: self.stages, skew, ..padded }
    }

    /// The threads that are there for TMA. A whole warpgroup can hand its registers to the two at work.
    pub fn producers(&self) -> i64 {
        match self.uses_tma() {
            true if self.tiling.grid[0] > 1 && self.registers() > EQUAL_SHARE => self.tiling.lanes,
            true => 32,
            false => 0,
        }
    }

    pub fn uses_tma(&self) -> bool {
        self.tiling.is_on_warpgroups() && self.work.is_mapped()
    }

    pub fn usage(&self, cx: Context) -> Usage {
        self.usage_at(&self.work.extents(cx))
    }

    fn usage_at(&self, extents: &Extents) -> Usage {
        let (Shape { m, n, k }, tiling) = (self.joint(), self.tiling);
        let (element, threads) = (self.work.a.element.bytes() as f64, tiling.threads());
        let (bytes, [a, b]) = (((m + n) * k) as f64 * element, tiling.reads(self.joint()));
        // Each `wgmma` reads A for itself.
        let a = if tiling.is_on_warpgroups() { a * self.work.b.len() as f64 } else { a };
        let copying = match self.uses_tma() {
            true => 0.0,
            false => {
                (m as f64 * extents.instructions[0] + n as f64 * extents.instructions[1]) * k as f64
            }
        };
        let product = Usage::of_product(tiling, self.joint(), (a + b) * element);
        let instructions = product.instructions
            + copying
            + threads as f64 / 32.0 * if self.work.a.is_guarded() { 50.0 } else { 20.0 };
        // The results pass through shared memory, and the first step's code is fetched.
        let draining = (m * n * tiling.slices / threads * 8 + 100 * m / tiling.slab_rows()) as f64;
        let starting = if self.is_persistent { 0.0 } else { 600.0 * self.cluster as f64 };
        let padding = if self.is_swizzled || tiling.atom.wants_k_major() {
            1.0
        } else {
            1.0 + 16.0 / (k as f64 * element)
        };
        Usage {
            groups: tiles(extents.tiled, [1, m * self.cluster, self.tile.n]) * self.cluster as f64,
            threads,
            shared_bytes: (self.ring_bytes() as f64 * padding) as i64
                + if self.uses_tma() { tiling.slab_rows() * 160 } else { 0 },
            registers: self.registers(),
            steps: tiles([extents.k], [k]),
            in_flight: if self.work.is_async() {
                (self.stages - 1 - self.lag()) as f64
            } else {
                1.0
            },
            instructions,
            shared_traffic: product.shared_traffic + bytes,
            bytes: ((m + n / self.cluster) * k) as f64 * element,
            held_cycles: product.held_cycles
                + BARRIER_CYCLES * if self.stages == 1 { 2.0 } else { 1.0 },
            other_cycles: starting
                + draining
                + (instructions + copying * self.stages as f64) * 16.0 / threads as f64,
            memory_bytes: extents.memory_bytes,
            ..product
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Shape { m, n, k }, Tiling { atom, grid: [down, across], slices, .. }) =
            (self.tile, self.tiling);
        let plural = if self.stages == 1 { "" } else { "s" };
        write!(f, "contract, {m}x{n}x{k} tiles, {} stage{plural}, ", self.stages)?;
        match atom.family {
            Family::Fma => write!(f, "{}x{} a thread", m / down, n / across)?,
            Family::Wgmma => {
                let feed = if self.uses_tma() { "TMA and " } else { "" };
                write!(f, "{feed}wgmma{}", if self.is_persistent { ", persistent" } else { "" })?;
                return if self.cluster > 1 {
                    write!(f, ", clusters of {}", self.cluster)
                } else {
                    Ok(())
                };
            }
            _ => write!(f, "{}", self.tiling)?,
        }
        if slices > 1 {
            write!(f, ", split-K in {slices} slices")?;
        }
        if self.is_swizzled { write!(f, ", swizzled") } else { Ok(()) }
    }
}
