//! Runs the blocks of a cluster in turns. What one does to another is a message, which carries what its
//! thread knows. For the race checks, one more warp of the receiver stands for that thread.

use std::collections::BTreeMap;

use super::access::shared_addresses;
use super::block::{Block, Stall, Worker};
use super::global::Site;
use super::ordering::{Knowledge, Threads};
use super::shared::Access;
use super::tma::Transfer;
use super::warp::Warp;
use super::{Fault, Grid};
use crate::error::{Error, Result, error};
use crate::lanes::{LANES, Mask, members};
use crate::launch::{coordinates, volume};
use crate::program::{Address, OWN_ADDRESS_BITS};

/// A loop that polls may give up and do something else, so it gets this many turns in which
/// nothing changes before it counts as stuck.
const MAX_IDLE_ROUNDS: u32 = 1 << 12;

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    /// With the address of its mbarrier.
    Load(Transfer<'a>, u64),
    Arrive(u64),
    /// So many threads arrive at the cluster's barrier.
    Barrier(u32),
}

#[derive(Clone, Copy)]
struct Sender {
    block: [u32; 3],
    site: Site,
    time: u32,
}

struct Message<'a> {
    from: Sender,
    to: usize,
    known: Knowledge,
    request: Request<'a>,
}

/// A block's side of its cluster.
#[derive(Default)]
pub(super) struct Link<'a> {
    outbox: Vec<Message<'a>>,
    /// The newest arrival at its mbarriers, of each rank's each warp.
    visits: BTreeMap<(usize, u8), Sender>,
    /// Of the cluster's barrier: the threads in this phase, and the phases that have ended.
    arrived: u64,
    phases: u32,
    released: Knowledge,
    published: Knowledge,
}

pub(super) struct Cluster<'a> {
    pub workers: Vec<Worker<'a>>,
}

impl<'a> Cluster<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        Cluster { workers: (0..grid.kernel.cluster).map(|_| Worker::new(grid)).collect() }
    }

    /// The one that starts with the block `first`.
    pub fn run(&mut self, first: u64) -> Result<()> {
        (first..).zip(&mut self.workers).for_each(|(index, worker)| worker.start(index));
        let (mut ran, mut idle_rounds) = (true, 0);
        while std::mem::take(&mut ran) && idle_rounds < MAX_IDLE_ROUNDS {
            let (changes, mut is_idle) = (self.changes(), true);
            for rank in 0..self.workers.len() {
                if let Some(sleeps) = self.workers[rank].round()? {
                    (ran, is_idle) = (true, is_idle && sleeps);
                }
                for message in std::mem::take(&mut self.workers[rank].block.link.outbox) {
                    self.workers[message.to].block.receive(message)?;
                }
            }
            idle_rounds = if is_idle && changes == self.changes() { idle_rounds + 1 } else { 0 };
        }
        self.workers.iter_mut().try_for_each(Worker::end)
    }

    fn changes(&self) -> u64 {
        self.workers.iter().map(|it| it.block.changes).sum()
    }
}

impl<'a> Block<'a> {
    fn rank_of(&self, block: [u32; 3]) -> usize {
        (block[0] % self.grid.kernel.cluster) as usize
    }

    fn blame(&self, Sender { block, site, .. }: Sender, error: Error) -> Error {
        let thread = coordinates(site.thread.into(), self.grid.launch.block);
        error.at_line(site.line).by_thread(block, thread)
    }

    pub fn send(
        &mut self,
        warp: &Warp,
        lanes: Mask,
        pc: usize,
        to: usize,
        request: Request<'a>,
    ) -> Result<()> {
        let (size, rank) = (self.grid.kernel.cluster, self.rank_of(self.coordinates));
        if to >= size as usize {
            return Err(error!(OutOfBounds, "a cluster of {size} has no block of rank {to}"));
        }
        let (site, ordering) =
            (warp.site(lanes, self.grid.kernel.code[pc].line), &mut self.shared.history.ordering);
        let from = Sender { block: self.coordinates, site, time: ordering.now };
        let known = ordering.pooled(warp.threads(lanes)).sent(rank, to);
        self.link.outbox.push(Message { from, to, known, request });
        Ok(())
    }

    fn receive(&mut self, Message { from, to, known, request }: Message<'a>) -> Result<()> {
        let (threads, rank) = (volume(self.grid.launch.block), self.rank_of(from.block));
        let by = Threads { warp: threads.div_ceil(LANES as u64) as u8, lanes: 1 };
        self.changes += 1;
        let done = match request {
            Request::Barrier(count) => {
                let link = &mut self.link;
                link.released.join(&known);
                link.arrived += u64::from(count);
                if link.arrived == threads * u64::from(self.grid.kernel.cluster) {
                    (link.arrived, link.phases) = (0, link.phases + 1);
                    link.published.clone_from(&link.released);
                }
                Ok(())
            }
            Request::Arrive(address) => {
                self.shared.history.ordering.impersonate(by.warp, known);
                self.link.visits.extend(
                    (rank != to).then_some(((rank, (from.site.thread / LANES as u32) as u8), from)),
                );
                self.take_arrival(Access { address, bytes: 8, by, line: from.site.line })
            }
            Request::Load(mut transfer, mbarrier) => {
                self.shared.history.ordering.impersonate(by.warp, known);
                transfer.tile.by = by;
                self.load_box(&transfer, mbarrier)
            }
        };
        done.map_err(|error| self.blame(from, error))
    }

    pub fn arrive_remotely(
        &mut self,
        warp: &Warp,
        address: &Address,
        pc: usize,
        lanes: Mask,
    ) -> Result<(), Fault> {
        let addresses = shared_addresses(&warp.registers, address, lanes)?;
        for lane in members(lanes) {
            let to = (addresses[lane] >> OWN_ADDRESS_BITS) as usize;
            let request = Request::Arrive(addresses[lane] % (1 << OWN_ADDRESS_BITS));
            self.send(warp, 1 << lane, pc, to, request).map_err(|error| (lane, error))?;
        }
        self.tally.executed(pc);
        Ok(())
    }

    pub fn arrive_at_cluster(&mut self, warp: &Warp, pc: usize, lanes: Mask) {
        for to in 0..self.grid.kernel.cluster as usize {
            let request = Request::Barrier(lanes.count_ones());
            self.send(warp, lanes, pc, to, request).expect("the block is in the cluster");
        }
    }

    /// Returns the lanes that must wait on.
    pub fn await_cluster(&mut self, warp: &mut Warp, pc: usize, lanes: Mask) -> Mask {
        if members(lanes).any(|lane| warp.cluster_waits[lane] == self.link.phases) {
            warp.stall = Some((warp.site(lanes, self.grid.kernel.code[pc].line), Stall::Cluster));
            return lanes;
        }
        members(lanes).for_each(|lane| warp.cluster_waits[lane] += 1);
        self.shared.history.ordering.acquire(warp.threads(lanes), &self.link.published);
        0
    }

    /// Some thread of its so many `warps` must outlast each arrival from another block.
    pub fn check_visits(&self, warps: usize) -> Result<()> {
        for (&(rank, warp), &from) in &self.link.visits {
            let has_seen = |known: &Knowledge| {
                known.peer(rank).is_some_and(|it| it.has_passed(warp, from.time))
            };
            if !self.shared.history.ordering.anyone_knows(warps, has_seen) {
                let block = self.coordinates;
                return Err(self.blame(
                    from,
                    error!(Race, "block {block:?} may end before this arrival reaches it"),
                ));
            }
        }
        Ok(())
    }
}
