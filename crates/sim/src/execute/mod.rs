//! Runs a grid.
//!
//! Clusters share nothing that changes. Each block reads global memory as it was at the launch, and keeps
//! its writes in a log. The logs are checked against each other and applied at the end. So no
//! result, and no error, depends on which core ran a block, or when.

mod access;
mod barrier;
mod block;
mod cluster;
mod collective;
mod copies;
mod counting;
mod descriptor;
mod ending;
mod global;
mod history;
mod matrix;
mod mbarrier;
mod ordering;
mod paths;
mod products;
mod proxy;
mod regions;
mod shared;
mod tma;
mod warp;
mod warpgroup;
mod wgmma;

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use crate::error::{Error, Result, error};
use crate::launch::{Arg, volume};
use crate::program::Kernel;
use crate::{Launch, Memory, Module, Profile};
use cluster::Cluster;
use counting::Tally;
use global::Sector;
use regions::Regions;

/// Asking takes longer than a small launch.
static CORES: LazyLock<u64> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get) as u64);

/// What one lane loads or stores, little-endian. Bytes past the size of the access mean nothing.
type Item = u128;

/// An error, and the lane that caused it.
type Fault = (usize, Error);

/// What all blocks of a launch see.
struct Grid<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch<'a>,
    sm: u32,
    global: Regions<'a>,
    constants: Regions<'a>,
    parameters: Regions<'a>,
    next_block: AtomicU64,
    /// Blocks from here on need not run: they do not exist, or an earlier one has failed.
    end_block: AtomicU64,
    stop: &'a AtomicBool,
}

/// What one core's blocks did, or the first of them that failed.
type Outcome = Result<Vec<(Vec<Sector>, Tally)>, (u64, Error)>;

pub(crate) fn run(
    module: &Module,
    kernel: &Kernel,
    memory: &mut Memory,
    launch: &Launch,
    stop: &AtomicBool,
) -> Result<Profile> {
    let values: Vec<Vec<u8>> = launch.args.iter().map(Arg::value).collect();
    let blocks = volume(launch.grid);
    let grid = Grid {
        kernel,
        launch,
        sm: module.target.sm,
        global: Regions::global(memory, launch.args, &module.tables)?,
        constants: Regions::constants(&module.tables),
        parameters: Regions::parameters(&kernel.parameters, &values),
        next_block: AtomicU64::new(0),
        end_block: AtomicU64::new(blocks),
        stop,
    };
    let outcomes =
        thread::scope(|scope| {
            // A thread that cannot be started only makes the launch slower.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || grid.work()).ok();
            let others: Vec<_> = (1..blocks.min(*CORES)).filter_map(spawn).collect();
            let mut outcomes = vec![grid.work()];
            outcomes.extend(others.into_iter().map(|other| {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
            outcomes
        });
    if let Some((_, error)) =
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).min_by_key(|failure| failure.0)
    {
        return Err(error.clone());
    }
    let (logs, tallies): (Vec<_>, Vec<_>) = outcomes.into_iter().flatten().flatten().unzip();
    global::commit(&logs, memory, launch)?;
    Ok(counting::profile(kernel, &tallies))
}

#[cold]
fn stopped() -> Error {
    error!(Stopped, "the launch was stopped")
}

impl Grid<'_> {
    /// Each block and each branch asks, and between those there is only straight code.
    #[inline(always)]
    fn must_stop(&self) -> bool {
        self.stop.load(Relaxed)
    }

    fn work(&self) -> Outcome {
        let mut cluster = Cluster::new(self);
        loop {
            let block = self.next_block.fetch_add(self.kernel.cluster.into(), Relaxed);
            if block >= self.end_block.load(Relaxed) {
                let blocks = cluster.workers.into_iter().map(|it| it.block);
                return Ok(blocks.map(|it| (it.global.log, it.tally)).collect());
            }
            if self.must_stop() {
                return Err((block, stopped()));
            }
            if let Err(error) = cluster.run(block) {
                self.end_block.fetch_min(block, Relaxed);
                return Err((block, error));
            }
        }
    }
}

/// The item at an offset.
#[inline(always)]
fn fetch(data: &[u8], at: usize) -> Item {
    let rest = &data[at..];
    match rest.first_chunk() {
        Some(bytes) => Item::from_le_bytes(*bytes),
        None => rest.iter().rev().fold(0, |item, &byte| item << 8 | Item::from(byte)),
    }
}

/// Stores the first `bytes` bytes of an item. A copy of a known size needs no call.
#[inline(always)]
fn put(data: &mut [u8], at: usize, item: Item, bytes: usize) {
    let item = &item.to_le_bytes();
    match bytes {
        16 => data[at..at + 16].copy_from_slice(item),
        4 => data[at..at + 4].copy_from_slice(&item[..4]),
        _ => data[at..at + bytes].copy_from_slice(&item[..bytes]),
    }
}

/// A bit for each byte of an aligned access, within its aligned unit of `UNIT` bytes.
#[inline(always)]
fn byte_mask<const UNIT: usize>(address: u64, bytes: usize) -> u32 {
    ((1 << bytes) - 1) << (address as usize % UNIT)
}
