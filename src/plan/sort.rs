//! Schedules of Sort: a merge sort of *entries*, each a key as an integer and the place that it came from.
//!
//! A team of threads sorts a tile in shared memory. In a longer row, each further launch merges pairs of
//! sorted runs. A top-k keeps only the first `k` of every merge, and goes along its row with them. If
//! there are few rows, each is cut into chunks, and a second launch chooses among their winners.

use std::fmt;

use super::Repeat;
use super::context::{Context, Guess, power_of_two};
use super::cost::{BARRIER_CYCLES, Usage};
use super::function::Function;
use super::rows::Rows;
use super::split::Stage;
use crate::graph::nest::Nest;
use crate::graph::operation::{Operation, Repeats, Sort};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::{Factor, Size, div_ceil};
use crate::graph::{Definition, TensorId, TensorType, Tensors, build};
use crate::target::Machine;

/// A thread's entries. An odd number keeps neighbouring threads in different banks.
const DEPTH: i64 = 7;
const GREATEST_DEPTH: i64 = 9;

const THREADS: i64 = 128;
const TILE_THREADS: i64 = 256;
const MOST_THREADS: i64 = 512;

#[derive(Clone, Copy)]
pub struct Tile {
    pub depth: i64,
    /// The threads that share it.
    pub parts: i64,
}

/// Scratch is rows by entries by 2, of the key's integer type.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub tile: Tile,
    /// Tiles in a workgroup.
    pub teams: i64,
    /// Teams for each row, and the entries that each gives.
    pub chunks: Size,
    pub kept: i64,
    pub pass: Pass,
    /// Scratch, or else the function's results.
    pub to: Option<TensorId>,
}

#[derive(Clone, Copy)]
pub enum Pass {
    /// Of scratch, or else of the function's keys. Each step after the first has new entries after those
    /// that are kept.
    Tiles { from: Option<TensorId>, steps: Size },
    /// Of runs that are `2^level` threads' entries.
    Merge { from: TensorId, level: Size },
}

pub fn operation(f: &Function) -> Sort {
    let Operation::Sort(sort) = f.main().operation else { unreachable!("it is a sort") };
    sort
}

/// The integer type that orders as the nest's keys do.
pub fn key_type(nest: &Nest) -> Element {
    if nest.terms[nest.parts()[0]].1.bits() > 32 { Element::I64 } else { Element::I32 }
}

impl Tile {
    pub fn entries(self) -> i64 {
        self.depth * self.parts
    }

    fn fits(self, machine: &Machine, key: Element) -> bool {
        self.parts <= MOST_THREADS.min(machine.max_threads)
            && self.entries() * (key.bytes() as i64 + 4) <= machine.max_shared_bytes
    }

    /// For rows that need several.
    fn usual(machine: &Machine, key: Element) -> Tile {
        let mut tile = Tile { depth: DEPTH, parts: TILE_THREADS };
        while !tile.fits(machine, key) {
            tile.parts /= 2;
        }
        tile
    }

    /// The smallest that holds so many entries.
    fn holding(machine: &Machine, key: Element, length: i64) -> Option<Tile> {
        let parts = power_of_two(div_ceil(length, GREATEST_DEPTH));
        let depth = if parts == 1 { length } else { div_ceil(length, parts) | 1 };
        Some(Tile { depth, parts }).filter(|tile| tile.fits(machine, key))
    }
}

/// The `k` of a top-k that is well within a tile.
fn few(machine: &Machine, nest: &Nest) -> Option<i64> {
    Rows::of(nest)
        .length
        .as_fixed()
        .filter(|k| 4 * k <= Tile::usual(machine, key_type(nest)).entries())
}

/// A dynamic length that the function sorts whole, and those up to which it gets a tile of its own.
pub fn dynamic_length(machine: &Machine, f: &Function) -> Option<(Size, Vec<i64>)> {
    let (length, key) = match f.main().operation {
        Operation::Sort(it) if few(machine, f.main()).is_none() => (it.length, key_type(f.main())),
        Operation::Update(it) if it.repeats != Repeats::Absent => (it.count, Element::I32),
        _ => return None,
    };
    let mut bounds = vec![32 * DEPTH, Tile::usual(machine, key).entries()];
    bounds.retain(|&most| !length.is_at_least(most + 1));
    (!length.is_fixed()).then_some((length, bounds))
}

impl Schedule {
    /// One launch, if that can do it. A guard may say that no row is longer than `longest`.
    pub fn whole(cx: Context, f: &Function, longest: Option<i64>) -> Option<Schedule> {
        Schedule::finishing(cx, f, None, operation(f).length, longest)
    }

    /// A team for each row of this length.
    fn finishing(
        cx: Context,
        f: &Function,
        from: Option<TensorId>,
        length: Size,
        longest: Option<i64>,
    ) -> Option<Schedule> {
        let (machine, key, wanted) = (cx.machine, key_type(f.main()), Rows::of(f.main()).length);
        if let Some(tile) =
            length.as_fixed().or(longest).and_then(|most| Tile::holding(machine, key, most))
        {
            let kept = wanted.as_fixed().unwrap_or(i64::MAX).min(tile.entries());
            return Some(Schedule::new(
                cx,
                f,
                tile,
                1.into(),
                kept,
                Pass::Tiles { from, steps: 1.into() },
            ));
        }
        let (k, usual) = (few(machine, f.main())?, Tile::usual(machine, key));
        let likely = cx.guess.of(length).max(4 * k).max(32 * DEPTH).min(usual.entries());
        let tile = Tile::holding(machine, key, likely).unwrap_or(usual);
        let steps = (length - k).ceil_div(tile.entries() - k).max(1);
        Some(Schedule::new(cx, f, tile, 1.into(), k, Pass::Tiles { from, steps }))
    }

    fn new(cx: Context, f: &Function, tile: Tile, chunks: Size, kept: i64, pass: Pass) -> Schedule {
        let units = cx.guess.of(Rows::of(f.main()).count() * chunks);
        let teams = (THREADS / tile.parts)
            .min(power_of_two(units))
            .max(div_ceil(cx.machine.subgroup_size, tile.parts));
        Schedule { tile, teams, chunks, kept, pass, to: None }
    }

    /// How far a team goes along its row in so many steps.
    pub fn span(&self, steps: Size) -> Size {
        steps * (self.tile.entries() - self.kept) + self.kept
    }

    pub fn usage(&self, cx: Context, f: &Function) -> Usage {
        let (steps, merges) = match self.pass {
            Pass::Tiles { steps, .. } => (cx.guess.of(steps), self.tile.parts.ilog2() + 1),
            Pass::Merge { .. } => (1, 1),
        };
        let entries = (self.teams * self.tile.entries()) as f64;
        Usage {
            groups: cx.guess.of(Rows::of(f.main()).count() * self.chunks) as f64
                / self.teams as f64,
            steps: steps as f64,
            instructions: f64::from(merges) * entries,
            bytes: 16.0 * entries,
            held_cycles: 8.0 * BARRIER_CYCLES * f64::from(merges),
            ..Usage::default()
        }
    }
}

pub struct Planner<'a> {
    pub machine: &'a Machine,
    pub tensors: &'a mut Tensors,
    pub guess: Guess,
    pub f: &'a Function,
}

impl Planner<'_> {
    /// A dynamic number of merges is a loop, which counts in `register`.
    pub fn ways(&mut self, longest: Option<i64>, register: usize) -> Vec<Vec<Stage>> {
        match Schedule::whole(self.context(), self.f, longest) {
            Some(whole) => {
                [vec![self.stage("", whole)]].into_iter().chain(self.in_chunks()).collect()
            }
            None => vec![self.by_merging(register)],
        }
    }

    fn context(&self) -> Context<'_> {
        Context::new(self.machine, self.tensors, self.guess)
    }

    fn scratch(&mut self, length: Size) -> TensorId {
        let shape = vec![Rows::of(self.f.main()).count(), length, 2.into()];
        self.tensors.add(
            TensorType { element: key_type(self.f.main()), shape },
            Definition::Given,
            Vec::new(),
        )
    }

    fn stage(&mut self, suffix: impl Into<String>, schedule: Schedule) -> Stage {
        let (f, nest) = (self.f, self.f.main());
        let from = match schedule.pass {
            Pass::Tiles { from, .. } => from,
            Pass::Merge { from, .. } => Some(from),
        };
        let function = match schedule.to {
            None => Function { args: f.args.iter().copied().chain(from).collect(), ..f.clone() },
            Some(to) => {
                // It needs no more than the keys, and those only in the first pass.
                let keys = build(&nest.shape, nest.operation.clone(), |body, loops| {
                    let key = match from {
                        Some(_) => body.number(key_type(nest), 0),
                        None => body.copy_term(nest, nest.parts()[0], loops),
                    };
                    body.tuple(vec![key; 2], body.element(key))
                });
                let keys = self.tensors.add_nest(keys, Vec::new());
                let own = Function::new(self.tensors, &[keys], Vec::new());
                Function {
                    args: own.args.iter().copied().chain(from).collect(),
                    results: vec![to],
                    ..own
                }
            }
        };
        Stage::new(suffix, function).with(super::Schedule::Sort(schedule))
    }

    fn in_chunks(&mut self) -> Option<Vec<Stage>> {
        let (nest, length) = (self.f.main(), operation(self.f).length);
        let (k, tile) = (few(self.machine, nest)?, Tile::usual(self.machine, key_type(nest)));
        // The second launch has a step for each tile of winners.
        let balanced = 2 * (self.guess.of(length) / k).isqrt();
        let wanted = div_ceil(4 * self.machine.processors, self.guess.of(Rows::of(nest).count()))
            .min(balanced);
        (wanted > 1 && self.guess.of(length) > 2 * tile.entries()).then_some(())?;
        let steps = length.ceil_div(wanted * (tile.entries() - k)).extent();
        let first = Schedule::new(
            self.context(),
            self.f,
            tile,
            1.into(),
            k,
            Pass::Tiles { from: None, steps },
        );
        let chunks = length.ceil_div(first.span(steps).extent()).extent();
        let winners = self.scratch(chunks * k);
        let second = Schedule::finishing(self.context(), self.f, Some(winners), chunks * k, None)?;
        Some(vec![
            self.stage("_chunks", Schedule { chunks, to: Some(winners), ..first }),
            self.stage("_winners", second),
        ])
    }

    fn by_merging(&mut self, register: usize) -> Vec<Stage> {
        let (length, tile) =
            (operation(self.f).length, Tile::usual(self.machine, key_type(self.f.main())));
        let (chunks, sides) =
            (length.ceil_div(tile.entries()).extent(), [(); 2].map(|()| self.scratch(length)));
        let first = Schedule::new(
            self.context(),
            self.f,
            tile,
            chunks,
            tile.entries(),
            Pass::Tiles { from: None, steps: 1.into() },
        );
        let first = Schedule { to: Some(sides[0]), ..first };
        // After so many others, whose number is odd if `side` is 1.
        let merge = |done: Size, side: usize| Schedule {
            pass: Pass::Merge { from: sides[side], level: done + i64::from(tile.parts.ilog2()) },
            to: Some(sides[1 - side]),
            ..first
        };
        let (mut stages, needed) = (vec![self.stage("_tiles", first)], chunks.log2_ceil());
        let last = match needed.as_fixed() {
            Some(needed) => {
                let nth = |done: i64| merge(done.into(), done as usize % 2);
                stages.extend(
                    (0..needed - 1)
                        .map(|done| self.stage(format!("_merge{}", done + 1), nth(done))),
                );
                nth(needed - 1)
            }
            // Each round goes there and back. A merge too many only copies.
            None => {
                let (count, round) = (needed.floor_div(2), Size::from(Factor::Register(register)));
                for (side, suffix) in ["_there", "_back"].into_iter().enumerate() {
                    let stage = self.stage(suffix, merge(round * 2 + side as i64, side));
                    stages.push(Stage { repeat: Some(Repeat { count, register }), ..stage });
                }
                merge(count * 2, 0)
            }
        };
        let chunks = Rows::of(self.f.main()).length.ceil_div(tile.entries()).extent();
        stages.push(self.stage("_last", Schedule { to: None, chunks, ..last }));
        stages
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tile { depth, parts } = self.tile;
        match self.pass {
            Pass::Merge { .. } => write!(f, "sort, merges runs, {parts}x{depth} a tile"),
            Pass::Tiles { .. } if self.kept == self.tile.entries() => {
                write!(f, "sort, {parts}x{depth} a tile")
            }
            Pass::Tiles { .. } => write!(f, "sort, {parts}x{depth} a tile, keeps {}", self.kept),
        }
    }
}
