//! Tile sizes for a contraction, as plain data, and the heuristic that orders them.

use std::fmt;

use crate::graph::scalar::Element;
use crate::graph::size::div_ceil;
use crate::target::Machine;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Units {
    /// Each thread sums this many rows and columns with scalar instructions.
    Scalar([i64; 2]),
    /// The tile is divided among this many subgroups, down and across, which use matrix units.
    Matrix([i64; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// Rows and columns of a workgroup's share of the result.
    pub tile: [i64; 2],
    /// How far one round of the main loop goes.
    pub depth: i64,
    /// Copies of the operand tiles: one is in use while the others load.
    pub stages: i64,
    pub units: Units,
    /// Teams of threads that each sum a part of every round's depth, for the whole tile.
    pub slices: i64,
}

/// What there is to schedule.
#[derive(Clone, Copy)]
pub struct Work {
    /// Batches, rows, columns and depth.
    pub sizes: [i64; 4],
    /// Of the factors in shared memory.
    pub element: Element,
    pub on_matrix_units: bool,
    /// Whether both factors go to shared memory by asynchronous copies.
    pub is_copied: bool,
}

/// The depth of a slice's round.
const ROUND_BYTES: i64 = 64;

/// So many threads keep a processor busy.
const BUSY_THREADS: i64 = 512;

type Shape = ([i64; 2], [i64; 2]);

/// Biggest first.
const SCALAR: [Shape; 6] = [
    ([128, 128], [8, 8]),
    ([128, 64], [8, 4]),
    ([64, 64], [4, 4]),
    ([32, 32], [4, 4]),
    ([16, 64], [4, 4]),
    ([64, 16], [4, 4]),
];
const MATRIX: [Shape; 6] = [
    ([128, 128], [2, 2]),
    ([128, 64], [2, 2]),
    ([64, 64], [2, 2]),
    ([32, 64], [2, 2]),
    ([32, 32], [2, 2]),
    ([16, 32], [1, 2]),
];

/// Only a measurement can tell whether these are better.
const TUNED_MATRIX: [Shape; 3] = [([256, 128], [4, 2]), ([128, 256], [2, 4]), ([128, 128], [2, 4])];

impl Schedule {
    /// The heuristic's choice, and then what else is worth timing.
    pub fn candidates(machine: &Machine, work: Work) -> Vec<Schedule> {
        let fits = |schedule: &Schedule| schedule.fits(machine, work);
        let plain = |shapes: &[Shape]| -> Vec<Schedule> {
            shapes.iter().map(|&shape| Schedule::plain(work, shape)).filter(fits).collect()
        };
        let mut usual = plain(if work.on_matrix_units { &MATRIX } else { &SCALAR });
        usual.sort_by_key(|schedule| schedule.cost(machine, work));
        let mut all: Vec<Schedule> =
            usual.iter().take(3).map(|schedule| schedule.sliced(machine, work)).collect();
        let best = usual[0];
        let mut others = vec![best];
        if work.on_matrix_units && best.tile == [128, 128] {
            others.extend(plain(&TUNED_MATRIX));
        }
        for other in others {
            let deeper = Schedule { depth: 2 * other.depth, ..other };
            all.extend([other, deeper].into_iter().filter(fits));
        }
        all.extend(Some(Schedule { stages: 4, ..best }).filter(|it| work.is_copied && fits(it)));
        all
    }

    fn plain(work: Work, (tile, split): Shape) -> Schedule {
        let depth = ROUND_BYTES / work.element.bytes() as i64;
        let units = if work.on_matrix_units { Units::Matrix(split) } else { Units::Scalar(split) };
        let stages = (if work.is_copied { 3 } else { 2 }).min(div_ceil(work.sizes[3], depth) + 1);
        Schedule { tile, depth, stages, units, slices: 1 }
    }

    /// With as many slices as it takes to keep processors busy that have only a tile or two.
    fn sliced(self, machine: &Machine, work: Work) -> Schedule {
        let with = |slices: i64| Schedule { slices, depth: self.depth * slices, ..self };
        let suits = |schedule: &Schedule| {
            self.tile[0] * self.tile[1] <= 64 * 64
                && self.turns(machine, work) * schedule.threads(machine) <= BUSY_THREADS
                && 4 * schedule.depth <= work.sizes[3]
                && schedule.fits(machine, work)
        };
        [8, 4, 2].map(with).into_iter().find(suits).unwrap_or(self)
    }

    /// The workgroups of the busiest processor.
    fn turns(&self, machine: &Machine, work: Work) -> i64 {
        let ([batches, rows, columns, _], [down, across]) = (work.sizes, self.tile);
        let counts = [batches, div_ceil(rows, down), div_ceil(columns, across)];
        div_ceil(counts.into_iter().fold(1, i64::saturating_mul).min(1 << 40), machine.processors)
    }

    /// The busiest processor's multiplications, and its loads weighed against them.
    fn cost(&self, machine: &Machine, work: Work) -> i64 {
        let ([down, across], load_weight) = (self.tile, if work.on_matrix_units { 48 } else { 24 });
        self.turns(machine, work) * (down * across + load_weight * (down + across))
    }

    fn fits(&self, machine: &Machine, work: Work) -> bool {
        let ([down, across], threads) = (self.tile, self.threads(machine));
        let round_bytes = self.depth * work.element.bytes() as i64;
        // An operand that passes through registers would crowd out a big tile's sums.
        let is_crowded = work.on_matrix_units && !work.is_copied && down * across > 64 * 64;
        // Padding adds at most an eighth, or a half to a narrow tile on matrix units.
        let tiles = self.stages * (down + across) * round_bytes;
        let tiles = tiles + tiles / if work.on_matrix_units && down < 64 { 2 } else { 8 };
        let results = self.slices * down.min(64) * (across + 8) * 4;
        // A shader cannot put the sums where factors of another type were.
        let is_apart = machine.profile.is_some() && work.on_matrix_units;
        let bytes = if is_apart { tiles + results } else { tiles.max(results) };
        // An operand tile needs at least a vector for every thread.
        down.min(across) * round_bytes / machine.vector_bytes >= threads
            && !is_crowded
            && threads <= machine.max_threads
            && bytes <= machine.max_shared_bytes
    }

    /// In one slice.
    pub fn team(&self, machine: &Machine) -> i64 {
        match self.units {
            Units::Scalar([down, across]) => self.tile[0] / down * self.tile[1] / across,
            Units::Matrix([down, across]) => down * across * machine.subgroup_size,
        }
    }

    pub fn threads(&self, machine: &Machine) -> i64 {
        self.team(machine) * self.slices
    }

    pub fn is_matrix(&self) -> bool {
        matches!(self.units, Units::Matrix(_))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { tile: [down, across], depth, stages, units, slices } = self;
        write!(f, "contract, {down}x{across}x{depth} tiles, {stages} stages, ")?;
        match units {
            Units::Scalar([down, across]) => write!(f, "{down}x{across} a thread"),
            Units::Matrix([down, across]) => write!(f, "matrix units in {down}x{across} subgroups"),
        }?;
        if *slices > 1 { write!(f, ", {slices} slices of the depth") } else { Ok(()) }
    }
}
