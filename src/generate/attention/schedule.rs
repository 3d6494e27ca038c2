//! Tile sizes for attention, as plain data, and the heuristic that orders them.

use std::fmt;

use crate::generate::contract::operand::Factor;
use crate::generate::contract::schedule::{self as contract, Units};
use crate::generate::contract::tile::Form;
use crate::generate::kernel::Kernel;
use crate::graph::size::{Size, div_ceil};
use crate::target::{Machine, MatrixUnits};

/// How the two products are made.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// On scalar units. So many threads share four queries.
    Scalar(i64),
    /// On the matrix units of so many subgroups, whose sums are the next factor as they lie.
    InRegisters(i64),
    /// Likewise, but sums pass through shared memory.
    Staged(i64),
}

#[derive(Clone, Copy)]
pub struct Schedule {
    /// A workgroup's share of the queries, and of the result's columns.
    pub queries: i64,
    pub width: i64,
    /// The keys of one round.
    pub keys: i64,
    /// Of the tiles of queries and keys. If it covers a head, the queries are loaded once.
    pub depth: i64,
    pub way: Way,
}

pub struct Work<'a, 'n> {
    /// Batches, queries, keys, the depth of a key and the width of a value.
    pub sizes: [Size; 5],
    /// Query, key and value.
    pub factors: &'a [Factor<'n>; 3],
    pub on_matrix_units: bool,
}

fn power_of_two(at_least: i64) -> i64 {
    (at_least.clamp(1, 1 << 20) as u64).next_power_of_two() as i64
}

impl Schedule {
    /// The heuristic's choice, and then what else is worth timing.
    pub fn candidates(k: &Kernel, machine: &Machine, work: &Work) -> Vec<Schedule> {
        let [batches, queries, keys, depth, width] = work.sizes.map(Size::typical);
        let shapes: Vec<(i64, Way)> = match machine.matrix_units.filter(|_| work.on_matrix_units) {
            None => [(64, 8), (32, 8), (64, 4), (32, 4), (16, 4)]
                .map(|(queries, parts)| (queries, Way::Scalar(parts)))
                .into(),
            Some(MatrixUnits::Mma | MatrixUnits::MmaFragments) => {
                [(128, 4), (128, 8), (64, 4), (32, 2), (16, 1)]
                    .map(|(queries, subgroups)| (queries, Way::InRegisters(subgroups)))
                    .into()
            }
            Some(units) => [4, 2, 1].map(|n| (n * units.block(), Way::Staged(n))).into(),
        };
        let mut all = Vec::new();
        for (rows, way) in shapes {
            for [columns, deep, wide] in halvings([64, power_of_two(depth), power_of_two(width)]) {
                let loose = Schedule { queries: rows, width: 0, keys: columns, depth: 0, way };
                let threads = loose.threads(machine);
                let unit = match way {
                    Way::Scalar(parts) => 4 * parts,
                    Way::InRegisters(_) => 16,
                    Way::Staged(_) => (8 * threads / rows).max(16),
                };
                let width = div_ceil(width.min(wide), unit) * unit;
                let depth = deep.max(loose.line(k, work, rows.min(columns)));
                all.extend(
                    Some(Schedule { width, depth, ..loose }).filter(|it| it.fits(k, machine, work)),
                );
            }
        }
        // The busiest processor's multiplications, and its loads and barriers weighed against them.
        let cost = |it: &Schedule| {
            let counts = [batches, div_ceil(queries, it.queries), div_ceil(width, it.width)];
            let groups = counts.into_iter().fold(1, i64::saturating_mul);
            let (turns, rounds) =
                (div_ceil(groups.min(1 << 40), machine.processors), div_ceil(depth, it.depth));
            let reloads = if rounds > 1 { it.queries * depth } else { 0 };
            let loads = it.keys * (depth + it.width) + reloads + 512 * (rounds + 1);
            let round = it.queries * it.keys * (depth + it.width) + 24 * loads;
            turns as f64 * div_ceil(keys, it.keys) as f64 * round as f64
        };
        all.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        all.truncate(8);
        all
    }

    /// The shortest line of which so many give every thread a vector to load.
    fn line(&self, k: &Kernel, work: &Work, lines: i64) -> i64 {
        (self.threads(k.machine) * k.vector_width(work.factors[0].element) / lines).max(16)
    }

    fn fits(&self, k: &Kernel, machine: &Machine, work: &Work) -> bool {
        let threads = self.threads(machine);
        let forms = self.forms(k, work);
        let exchange =
            if matches!(self.way, Way::Staged(_)) { self.queries * self.pitch() } else { 0 };
        let tiles = if matches!(self.way, Way::InRegisters(_)) { &forms[..3] } else { &forms[..] };
        // A shader may shuffle through a word for each thread, and buffers are aligned.
        let spare = 4 * threads + 512;
        let bytes = tiles.iter().map(|form| form.bytes(k)).sum::<i64>() + 4 * exchange;
        let results = 4 * self.queries * (self.width + 8);
        // A shader cannot put the results where tiles of another type were.
        let bytes = if machine.profile.is_some() && work.on_matrix_units {
            bytes + results
        } else {
            bytes.max(results)
        };

        let held = (work.factors.iter().zip(&forms).skip(1))
            .filter(|(factor, _)| factor.copy_width.is_none())
            .map(|(_, form)| form.size[0] * form.size[1]);
        let registers =
            (self.queries * (self.keys + self.width) + held.max().unwrap_or(0)) / threads;
        let is_whole = match self.way {
            Way::Scalar(parts) => self.keys >= 4 * parts,
            Way::InRegisters(_) => true,
            Way::Staged(_) => self.keys * self.queries >= 4 * threads,
        };
        // Dynamic sizes and the tests of their ends take registers too.
        let is_static = work.sizes.iter().all(|size| size.is_fixed());
        // The portable profile shuffles through memory, so it needs no whole subgroup.
        let is_portable = machine.profile.is_some_and(|profile| profile.is_portable);
        is_whole
            && (threads >= machine.subgroup_size || is_portable)
            && threads <= machine.max_threads
            && registers <= if work.on_matrix_units && is_static { 128 } else { 112 }
            && bytes + spare <= machine.max_shared_bytes
    }

    /// Of the tiles of queries, keys, values and weights.
    pub fn forms(&self, k: &Kernel, work: &Work) -> [Form; 4] {
        let ([query, key, value], units) = (work.factors, work.on_matrix_units);
        let across = power_of_two(self.width).max(self.line(k, work, self.keys));
        // Eight threads write at once, so with four to a row they are in two rows.
        let skew = if self.way == Way::Scalar(4) { 4 } else { 1 };
        let weights = value.form([self.queries, self.keys], 1, units);
        [
            query.form([self.queries, self.depth], 1, units),
            key.form([self.keys, self.depth], 1, units),
            value.form([across, self.keys], 1, units),
            Form { along_depth: true, skew, ..weights },
        ]
    }

    /// Of the rows in which staged sums pass.
    pub fn pitch(&self) -> i64 {
        self.keys.max(self.width) + 8
    }

    pub fn threads(&self, machine: &Machine) -> i64 {
        match self.way {
            Way::Scalar(parts) => self.queries / 4 * parts,
            Way::InRegisters(subgroups) | Way::Staged(subgroups) => {
                subgroups * machine.subgroup_size
            }
        }
    }

    /// One of the two products, as a contraction.
    pub fn product(&self, columns: i64, depth: i64) -> contract::Schedule {
        let units = match self.way {
            Way::Scalar(parts) => Units::Scalar([4, columns / parts]),
            Way::InRegisters(subgroups) | Way::Staged(subgroups) => Units::Matrix([subgroups, 1]),
        };
        contract::Schedule { tile: [self.queries, columns], depth, stages: 1, units, slices: 1 }
    }
}

/// Every choice of each size or a half, a quarter and so on of it, down to 16.
fn halvings(sizes: [i64; 3]) -> Vec<[i64; 3]> {
    let [a, b, c] = sizes.map(|size| {
        std::iter::successors(Some(size.min(256)), |&size| (size > 16).then_some(size / 2))
    });
    let with = |x: i64, y: i64| c.clone().map(move |z| [x, y, z]);
    a.flat_map(|x| b.clone().flat_map(move |y| with(x, y))).collect()
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { queries, width, keys, depth, way } = self;
        write!(f, "attention, {queries} queries by {keys} keys, {depth} deep, {width} wide, ")?;
        match way {
            Way::Scalar(parts) => write!(f, "{parts} threads a row"),
            Way::InRegisters(count) | Way::Staged(count) => {
                write!(f, "matrix units in {count}x1 subgroups")
            }
        }
    }
}
