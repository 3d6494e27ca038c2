//! Schedules of Contract.

use std::fmt;
use std::rc::Rc;

use itertools::iproduct;

use super::context::Context;
use super::cost::{Usage, tiles};
use super::epilogue::Epilogue;
use super::function::Function;
use super::operand::{Axes, Operand};
use crate::graph::contraction::{factors, narrow};
use crate::graph::operation::Operation;
use crate::graph::scalar::ElementExt;
use crate::graph::size::{Size, div_ceil};
use crate::layout::atom::{Atom, FMA, Family, Shape, Side};
use crate::layout::shared::{SharedLayout, Skew};
use crate::layout::tiling::Tiling;
use crate::target::Machine;

/// Of a row of A in one slice's K step.
const STEP_BYTES: i64 = 64;

/// So many threads keep a processor busy.
const BUSY_THREADS: i64 = 512;

/// M and N of a tile, and the teams along each.
type Form = ([i64; 2], [i64; 2]);

/// Biggest first.
const SCALAR: [Form; 6] = [
    ([128, 128], [16, 16]),
    ([128, 64], [16, 16]),
    ([64, 64], [16, 16]),
    ([32, 32], [8, 8]),
    ([16, 64], [4, 16]),
    ([64, 16], [16, 4]),
];
const MMA: [Form; 6] = [
    ([128, 128], [2, 2]),
    ([128, 64], [2, 2]),
    ([64, 64], [2, 2]),
    ([32, 64], [2, 2]),
    ([32, 32], [2, 2]),
    ([16, 32], [1, 2]),
];

/// Only a measurement can tell whether these are better.
const TUNED_MMA: [Form; 3] = [([256, 128], [4, 2]), ([128, 256], [2, 4]), ([128, 128], [2, 4])];

/// N and the stages, for two warpgroups.
const WARPGROUPS: [(i64, i64); 4] = [(256, 4), (128, 4), (128, 3), (64, 4)];

/// What there is to schedule.
pub struct Work {
    pub batches: Size,
    pub m: Size,
    pub n: Size,
    pub k: Size,
    pub a: Operand,
    pub b: Operand,
    pub epilogue: Epilogue,
}

#[derive(Clone)]
pub struct Schedule {
    pub work: Rc<Work>,
    /// A workgroup's share of the result, and its K step.
    pub tile: Shape,
    /// Copies of the operands' tiles: one is in use while the others load.
    pub stages: i64,
    pub tiling: Tiling,
    pub is_swizzled: bool,
}

impl Work {
    fn of(cx: Context, f: &Function) -> Option<Work> {
        let (nest, wide) = (f.main(), factors(f.main())?);
        let Operation::Contract(it) = &nest.operation else { return None };
        let for_mma = narrow(nest, wide).filter(|[a, _]| cx.machine.multiplies(nest.terms[*a].1));
        let [a, b] = for_mma.unwrap_or(wide);
        Some(Work {
            batches: nest.volume(&it.batch),
            m: nest.volume(&it.m),
            n: nest.volume(&it.n),
            k: nest.volume(&it.k),
            a: Operand::new(cx, nest, a, Axes::new(&it.batch, &it.m, &it.k)),
            b: Operand::new(cx, nest, b, Axes::new(&it.batch, &it.n, &it.k)),
            epilogue: Epilogue::of(cx, f, Axes::new(&it.batch, &it.m, &it.n)),
        })
    }

    pub fn operand(&self, side: Side) -> &Operand {
        if side == Side::A { &self.a } else { &self.b }
    }

    fn is_async(&self) -> bool {
        self.a.async_width.is_some() && self.b.async_width.is_some()
    }
}

pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    let Some(work) = Work::of(cx, f).map(Rc::new) else { return Vec::new() };
    let (machine, mut all) = (cx.machine, on_warpgroups(cx, &work));
    let atom = machine.mma(work.a.element).unwrap_or(&FMA);
    let plain = |forms: &[Form]| -> Vec<Schedule> {
        forms.iter().map(|&form| Schedule::plain(cx, &work, atom, form)).collect()
    };
    let fitted = |schedule: Schedule| schedule.fitted(machine);
    let (mut usual, tuned) = match atom.is_scalar() {
        true => (plain(&SCALAR), Vec::new()),
        false => (plain(&MMA), plain(&TUNED_MMA)),
    };
    if cx.is_exhaustive {
        let every = iproduct!(usual.iter().chain(&tuned), [1, 2], 2..=4, [1, 2, 4, 8]);
        all.extend(every.filter_map(|(it, times, stages, slices)| {
            fitted(Schedule { stages, ..it.deeper(times).sliced(slices) })
        }));
        return all;
    }

    usual.retain(|it| it.fits(machine));
    rank(cx, &mut usual);
    all.extend(usual.iter().take(3).map(|it| it.kept_busy(cx)));
    let Some(best) = usual.first() else { return all };
    let tuned = tuned.iter().filter(|_| [best.tile.m, best.tile.n] == [128, 128]);
    let others = [best].into_iter().chain(tuned).flat_map(|it| [it.clone(), it.deeper(2)]);
    let staged = work.is_async().then(|| Schedule { stages: 4, ..best.clone() });
    all.extend(others.chain(staged).filter_map(fitted));
    all
}

fn on_warpgroups(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let atom = cx.machine.atoms_for(work.a.element).find(|atom| atom.family == Family::Wgmma);
    let is_mapped = work.a.tensor_map.is_some() && work.b.tensor_map.is_some();
    let least = [work.m, work.n, work.k].map(|size| cx.guess.of(size)).into_iter().min();
    let is_filled = |atom: &&Atom| cx.is_exhaustive || least >= Some(atom.block.k);
    let Some(atom) = atom.filter(|_| is_mapped).filter(is_filled) else { return Vec::new() };
    let tiling = Tiling::new(atom, [2, 1], cx.machine.subgroup_size);
    let with = |(n, stages)| {
        let tile = Shape::new(tiling.slab_rows(), n, atom.block.k);
        Schedule { work: work.clone(), tile, stages, tiling, is_swizzled: true }
    };
    let mut all = WARPGROUPS.map(with).to_vec();
    rank(cx, &mut all);
    all
}

fn rank(cx: Context, schedules: &mut [Schedule]) {
    schedules.sort_by_cached_key(|it| it.usage(cx).cycles(cx.machine) as u128);
}

impl Schedule {
    fn plain(cx: Context, work: &Rc<Work>, atom: &'static Atom, ([m, n], grid): Form) -> Schedule {
        let k = STEP_BYTES / work.a.element.bytes() as i64;
        let stages =
            (if work.is_async() { 3 } else { 2 }).min(div_ceil(cx.guess.of(work.k), k) + 1);
        let tiling = Tiling::new(atom, grid, cx.machine.subgroup_size);
        Schedule { work: work.clone(), tile: Shape { m, n, k }, stages, tiling, is_swizzled: false }
    }

    fn deeper(&self, times: i64) -> Schedule {
        Schedule { tile: Shape { k: self.tile.k * times, ..self.tile }, ..self.clone() }
    }

    fn sliced(&self, slices: i64) -> Schedule {
        Schedule { tiling: Tiling { slices, ..self.tiling }, ..self.deeper(slices) }
    }

    /// With as many slices as it takes to keep processors busy that have only a tile or two.
    fn kept_busy(&self, cx: Context) -> Schedule {
        let turns = (self.usage(cx).groups / cx.machine.processors as f64).ceil();
        let suits = |it: &Schedule| {
            self.tile.m * self.tile.n <= 64 * 64
                && turns * it.tiling.threads() as f64 <= BUSY_THREADS as f64
                && 4 * it.tile.k <= cx.guess.of(self.work.k)
                && it.fits(cx.machine)
        };
        [8, 4, 2].into_iter().map(|slices| self.sliced(slices)).find(suits).unwrap_or(self.clone())
    }

    /// Itself, or swizzled if only the padding was too much. A swizzle costs an xor for each address.
    fn fitted(self, machine: &Machine) -> Option<Schedule> {
        let has_panels = [Side::A, Side::B].into_iter().all(|side| {
            let layout = self.shared_layout(machine, side);
            layout.element.is_half() && layout.shape[layout.along] % layout.panel_width() == 0
        });
        let swizzled = (has_panels && self.tiling.atom.family == Family::MmaSync)
            .then(|| Schedule { is_swizzled: true, ..self.clone() });
        [self].into_iter().chain(swizzled).find(|it| it.fits(machine))
    }

    fn fits(&self, machine: &Machine) -> bool {
        let (Shape { m, n, k }, element) = (self.tile, self.work.a.element);
        let (threads, is_mma) = (self.tiling.threads(), !self.tiling.atom.is_scalar());
        // An operand that passes through registers would crowd out a big tile's accumulators.
        let is_crowded = is_mma && !self.work.is_async() && m * n > 64 * 64;
        let tiles = [Side::A, Side::B].map(|side| self.shared_layout(machine, side).bytes());
        let (tiles, slab) = (tiles[0] + tiles[1], self.tiling.slab(self.work.a.nest.element(), n));
        // A shader cannot put the results where operands of another type were.
        let is_apart = machine.profile.is_some() && is_mma;
        let bytes = if is_apart { tiles + slab.bytes() } else { tiles.max(slab.bytes()) };
        // A tile needs at least a vector for every thread.
        m.min(n) * k * element.bytes() as i64 / machine.vector_bytes >= threads
            && !is_crowded
            && threads <= machine.max_threads
            && bytes <= machine.max_shared_bytes
    }

    pub fn shared_layout(&self, machine: &Machine, side: Side) -> SharedLayout {
        let Operand { element, along, .. } = *self.work.operand(side);
        let padded =
            self.tiling.padded(element, self.tile.of(side), along, machine.vector_width(element));
        let skew = if self.is_swizzled { Skew::Swizzled } else { padded.skew };
        SharedLayout { stages: self.stages, skew, ..padded }
    }

    pub fn uses_tma(&self) -> bool {
        self.tiling.atom.family == Family::Wgmma
    }

    pub fn usage(&self, cx: Context) -> Usage {
        let (work, Shape { m, n, k }) = (&self.work, self.tile);
        Usage {
            groups: tiles([work.batches, work.m, work.n].map(|it| cx.guess.of(it)), [1, m, n]),
            steps: tiles([cx.guess.of(work.k)], [k]),
            in_flight: self.stages as f64,
            arithmetic_cycles: (m * n * k) as f64 / self.tiling.atom.rate,
            bytes: ((m + n) * k * work.a.element.bytes() as i64) as f64,
            ..Usage::default()
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Shape { m, n, k }, Tiling { atom, grid: [down, across], slices, .. }) =
            (self.tile, self.tiling);
        write!(f, "contract, {m}x{n}x{k} tiles, {} stages, ", self.stages)?;
        match atom.family {
            Family::Fma => write!(f, "{}x{} a thread", m / down, n / across)?,
            Family::Wgmma => return write!(f, "TMA and wgmma"),
            _ => write!(f, "MMA in {down}x{across} subgroups")?,
        }
        if slices > 1 {
            write!(f, ", split-K in {slices} slices")?;
        }
        if self.is_swizzled { write!(f, ", swizzled") } else { Ok(()) }
    }
}
