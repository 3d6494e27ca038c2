//! The contract generator: matmuls and convolutions as one tiled matrix product.
//!
//! A convolution is an implicit GEMM: its factor's index map does the unfolding while tiles load.

pub mod epilogue;
pub mod multiply;
pub mod operand;
pub mod schedule;
mod specialized;
pub mod tile;

use std::fmt;

use super::function::Function;
use super::kernel::Kernel;
use super::matrix::Side;
use crate::graph::contraction::Contraction;
use crate::graph::index::Index;
use crate::graph::scalar::ElementExt;
use crate::graph::size::Size;
use crate::mlir::Value;
use epilogue::Epilogue;
use multiply::Multiplier;
use operand::{Factor, Loader};
use schedule::{Schedule, Work};

/// Workgroups walk down this many tiles before they move across, to share operands in the cache.
const TILE_BAND: i64 = 8;

#[derive(Clone, Copy)]
enum Plan {
    Plain(Schedule),
    Specialized(specialized::Schedule),
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Plan::Plain(schedule) => schedule.fmt(f),
            Plan::Specialized(schedule) => schedule.fmt(f),
        }
    }
}

/// Returns the schedule, for people.
pub fn generate(k: &mut Kernel, f: &Function, contraction: &Contraction) -> String {
    let nest = &*f.members[0].1;
    let narrow = contraction.narrow_factors(nest);
    let for_units = narrow.filter(|terms| k.machine.multiplies(nest.terms[terms[0]].1));
    let terms = for_units.unwrap_or([contraction.left, contraction.right]);
    let factors = [(Side::Left, terms[0]), (Side::Right, terms[1])]
        .map(|(side, term)| Factor::new(k, nest, contraction, side, term));
    let sizes @ [batches, rows, columns, depth] = contraction.sizes();
    let work = Work {
        sizes: sizes.map(Size::typical),
        element: factors[0].element,
        on_matrix_units: k.machine.multiplies(factors[0].element),
        is_copied: factors.iter().all(|factor| factor.copy_width.is_some()),
    };
    let maps = factors.each_ref().map(|factor| {
        factor
            .tensor_map(k, batches)
            .filter(|_| k.machine.has_warpgroups && factor.element.is_half())
    });
    let (mut plans, [left_map, right_map]) = (Vec::new(), maps);
    let maps = left_map.zip(right_map).map(<[_; 2]>::from);
    if maps.is_some() {
        plans.extend(
            specialized::Schedule::candidates(k.machine, work).into_iter().map(Plan::Specialized),
        );
    }
    plans.extend(
        k.candidates(|machine| Schedule::candidates(machine, work)).into_iter().map(Plan::Plain),
    );
    let plan = k.pick(plans);
    let schedule = match plan {
        Plan::Plain(schedule) => schedule,
        Plan::Specialized(schedule) => schedule.as_plain(),
    };

    let (down, across) = (rows.ceil_div(schedule.tile[0]), columns.ceil_div(schedule.tile[1]));
    let threads = schedule.threads(k.machine);
    let (group, thread) = k.launch(batches * down * across, threads);
    let band = down.alignment(TILE_BAND);
    let place = group.unflatten(&[batches, down.floor_div(band), across, band.into()]);
    let (batch, tile) = (&place[0], [&place[1] * band + &place[3], place[2].clone()]);

    k.define(&[(batch, "batch"), (&tile[0], "tile_row"), (&tile[1], "tile_column")]);
    let rounds = depth.ceil_div(schedule.depth);
    let epilogue =
        Epilogue { f, contraction, schedule, batch, tile: tile.clone(), thread: thread.clone() };
    if let (Plan::Specialized(schedule), Some(maps)) = (plan, maps) {
        k.allow_registers(255);
        let sums = schedule.main_loop(k, &maps, (batch, &tile, &thread), rounds);
        epilogue.write(k, 1, |k, to, pitch, _| specialized::store(k, to, pitch, &sums, &thread));
        return plan.to_string();
    }
    let [left, right] = factors;
    let loaders = [(left, "a_tile", 0), (right, "b_tile", 1)].map(|(factor, name, axis)| {
        let size = [schedule.tile[axis], schedule.depth];
        let form = factor.form(size, schedule.stages, schedule.is_matrix());
        Loader::new(k, name, factor, form, (&thread, threads), batch)
    });
    let multiplier = Multiplier::new(k, schedule, nest.element(), &thread);
    let sums = main_loop(k, &loaders, &tile, &multiplier, schedule.stages, rounds);
    loaders.iter().for_each(|loader| k.release(loader.tile.buffer));
    epilogue.write(k, multiplier.slabs(), |k, to, pitch, slab| {
        multiplier.store(k, to, pitch, &sums, slab)
    });
    schedule.to_string()
}

/// Multiplies one stage while the next ones load. One barrier a round is enough: it both publishes
/// this round's tiles and frees the stage that the round before used.
fn main_loop<'c>(
    k: &mut Kernel<'_, 'c>,
    loaders: &[Loader<'_, 'c>; 2],
    tile: &[Index; 2],
    multiplier: &Multiplier,
    stages: i64,
    rounds: Size,
) -> Vec<Value<'c>> {
    let copies = loaders.iter().any(|loader| loader.factor.copy_width.is_some());
    let ahead = stages - 1;

    for round in (0..ahead).map(Index::from) {
        for (loader, tile) in loaders.iter().zip(tile) {
            let held = loader.fetch(k, tile, &round, &round);
            loader.put(k, &round, &held);
        }
        if copies {
            k.commit_copies();
        }
    }
    let zeros = multiplier.zeros(k);
    k.comment("Multiply one stage of the tiles while the next ones load.");
    let sums = k.fold(rounds, zeros, |k, round, sums| {
        k.name(&round, "depth_round");
        k.define(&[(&round.remainder(stages), "stage")]);
        if copies {
            k.await_copies(ahead - 1);
        }
        k.barrier();
        let (next, exists) = k.clamp(&round + ahead, rounds);
        let stage = (&round + ahead).remainder(stages);
        k.define(&[(&next, "next_round"), (&stage, "next_stage")]);
        let held = [(0, "a_next"), (1, "b_next")].map(|(axis, name)| {
            let loader = &loaders[axis];
            let held = k.or_zeros(&exists, loader.factor.element, loader.held(), |k| {
                loader.fetch(k, &tile[axis], &next, &stage)
            });
            held.iter().take(1).for_each(|&value| k.name_value(value, name));
            held
        });
        if copies {
            k.commit_copies();
        }
        let tiles = loaders.each_ref().map(|loader| &loader.tile);
        let sums = multiplier.round(k, tiles, &round.remainder(stages), sums);
        for (loader, held) in loaders.iter().zip(held).filter(|(_, held)| !held.is_empty()) {
            k.when(&exists, |k| loader.put(k, &stage, &held));
        }
        sums
    });
    // With fewer rounds than stages, zeros are still on their way to where the result will be.
    if copies && !rounds.is_at_least(ahead) {
        k.await_copies(0);
    }
    sums
}
