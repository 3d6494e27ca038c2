//! Which accesses of a block's threads happen before which, as vector clocks over its warps.

use crate::lanes::{ALL_LANES, Mask};

pub(super) const MAX_WARPS: usize = 32;

/// Some lanes of a warp. With no lanes it is the warp's `wgmma`, whose end every lane sees.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Threads {
    pub warp: u8,
    pub lanes: Mask,
}

impl Threads {
    #[inline(always)]
    fn index(self) -> usize {
        usize::from(self.warp) % MAX_WARPS
    }

    fn includes(self, other: Threads) -> bool {
        self.warp == other.warp && other.lanes & !self.lanes == 0
    }
}

/// A set of accesses: for each thread, those before some time.
#[derive(Clone, Default)]
pub(super) struct Clock {
    warps: [u32; MAX_WARPS],
    /// Lanes that are ahead of their warp.
    parts: Vec<(Threads, u32)>,
}

fn raise(times: &mut [u32], others: &[u32]) {
    times.iter_mut().zip(others).for_each(|(time, other)| *time = (*time).max(*other));
}

impl Clock {
    pub fn covers(&self, by: Threads, time: u32) -> bool {
        let parts = self.parts.iter().filter(|&&(part, end)| part.warp == by.warp && time < end);
        let lanes = parts.map(|(part, _)| part.lanes).reduce(|a, b| a | b);
        time < self.warps[by.index()] || lanes.is_some_and(|lanes| by.lanes & !lanes == 0)
    }

    fn add(&mut self, by: Threads, end: u32) {
        if !self.covers(by, end - 1) {
            self.parts.retain(|&(part, other)| other > end || !by.includes(part));
            if by.lanes == ALL_LANES {
                self.warps[by.index()] = end;
            } else {
                self.parts.push((by, end));
            }
        }
    }

    fn join(&mut self, other: &Clock) {
        raise(&mut self.warps, &other.warps);
        other.parts.iter().for_each(|&(part, end)| self.add(part, end));
    }
}

/// What a thread can be sure of. Barriers pass it on.
#[derive(Clone, Default)]
pub(super) struct Knowledge {
    pub done: Clock,
    /// The accesses that a `fence.proxy.async` has followed.
    fenced: Clock,
    /// How far each warp has executed, whether or not its accesses are visible.
    passed: [u32; MAX_WARPS],
    /// For each mbarrier, when a phase of it ended.
    phase_ends: Vec<u32>,
    /// The same of the other blocks of the cluster, by rank, each in its own time.
    peers: Vec<Knowledge>,
}

impl Knowledge {
    /// Of a thread in the block `from`, as the block `to` holds it.
    pub fn sent(&self, from: usize, to: usize) -> Knowledge {
        let mut own = self.clone();
        if from == to {
            return own;
        }
        let mut peers = std::mem::take(&mut own.peers);
        peers.resize_with(peers.len().max(from.max(to) + 1), Knowledge::default);
        peers[from] = own;
        let theirs = std::mem::take(&mut peers[to]);
        Knowledge { peers, ..theirs }
    }

    pub fn peer(&self, rank: usize) -> Option<&Knowledge> {
        self.peers.get(rank)
    }

    pub fn join(&mut self, other: &Knowledge) {
        self.peers.resize_with(self.peers.len().max(other.peers.len()), Knowledge::default);
        self.peers.iter_mut().zip(&other.peers).for_each(|(own, other)| own.join(other));
        self.done.join(&other.done);
        self.fenced.join(&other.fenced);
        raise(&mut self.passed, &other.passed);
        if self.phase_ends.len() < other.phase_ends.len() {
            self.phase_ends.resize(other.phase_ends.len(), 0);
        }
        raise(&mut self.phase_ends, &other.phase_ends);
    }

    pub fn has_passed(&self, warp: u8, time: u32) -> bool {
        time < self.passed[usize::from(warp)]
    }

    pub fn end_phase(&mut self, mbarrier: usize, time: u32) {
        self.phase_ends.resize(self.phase_ends.len().max(mbarrier + 1), 0);
        self.phase_ends[mbarrier] = time;
    }
}

#[derive(Clone, Default)]
struct WarpKnowledge {
    common: Knowledge,
    /// What only some lanes know.
    private: Vec<(Mask, Knowledge)>,
}

pub(super) struct Ordering {
    /// Goes up at each synchronization.
    pub now: u32,
    warps: Vec<WarpKnowledge>,
}

impl Ordering {
    pub fn new(warps: usize) -> Self {
        Ordering { now: 0, warps: vec![WarpKnowledge::default(); warps] }
    }

    pub fn tick(&mut self) -> u32 {
        self.now += 1;
        self.now
    }

    /// Whether each of the threads knows a fact.
    #[inline(always)]
    fn know(&self, threads: Threads, fact: impl Fn(&Knowledge) -> bool) -> bool {
        let WarpKnowledge { common, private } = &self.warps[threads.index()];
        let knowing = private.iter().filter(|(_, known)| fact(known));
        fact(common) || knowing.fold(threads.lanes, |left, (lanes, _)| left & !lanes) == 0
    }

    /// Whether what `earlier` did at `time` is sure to be done before what `later` does now.
    #[inline(always)]
    pub fn is_before(&self, earlier: Threads, time: u32, later: Threads) -> bool {
        time < self.warps[later.index()].common.done.warps[earlier.index()]
            || earlier.warp == later.warp
                && (earlier.lanes == 0 || (earlier.lanes | later.lanes).is_power_of_two())
            || self.know(later, |known| known.done.covers(earlier, time))
    }

    /// Whether a proxy fence lies between what `earlier` did at `time` and what `later` does now.
    pub fn is_fenced(&self, earlier: Threads, time: u32, later: Threads) -> bool {
        self.know(later, |known| known.fenced.covers(earlier, time))
    }

    /// Whether the threads know of a phase of an mbarrier that ended at `time` or later.
    #[inline(always)]
    pub fn saw_phase_end(&self, threads: Threads, mbarrier: usize, time: u32) -> bool {
        self.know(threads, |known| time <= known.phase_ends.get(mbarrier).copied().unwrap_or(0))
    }

    /// `bar.warp.sync`.
    pub fn meet(&mut self, threads: Threads) {
        if threads.lanes == ALL_LANES {
            let now = self.tick();
            let WarpKnowledge { common, private } = &mut self.warps[threads.index()];
            private.drain(..).for_each(|(_, known)| common.join(&known));
            common.done.add(threads, now);
        } else {
            let known = self.pooled(threads);
            let private = &mut self.warps[threads.index()].private;
            private.retain(|(lanes, _)| lanes & !threads.lanes != 0);
            private.push((threads.lanes, known));
        }
    }

    /// `fence.proxy.async`, which covers all that the threads have done or have seen done.
    pub fn fence(&mut self, threads: Threads) {
        let fenced = self.pooled(threads).done;
        self.acquire(threads, &Knowledge { fenced, ..Knowledge::default() });
    }

    /// Adds to `to` all that the threads have done or know.
    pub fn release(&mut self, threads: Threads, to: &mut Knowledge) {
        let now = self.tick();
        let WarpKnowledge { common, private } = &self.warps[threads.index()];
        to.join(common);
        for (_, known) in private.iter().filter(|(lanes, _)| lanes & threads.lanes != 0) {
            to.join(known);
        }
        to.done.add(threads, now);
        to.passed[threads.index()] = now;
    }

    /// Tells `to` that the threads have come this far, and makes none of their accesses visible.
    pub fn signal(&mut self, threads: Threads, to: &mut Knowledge) {
        let known = self.pooled(threads);
        raise(&mut to.passed, &known.passed);
        // A multicast shows its receivers that the phases which its sender waited for have ended.
        let progress = |it: Knowledge| Knowledge {
            passed: it.passed,
            phase_ends: it.phase_ends,
            ..Knowledge::default()
        };
        to.join(&Knowledge {
            peers: known.peers.into_iter().map(progress).collect(),
            ..Knowledge::default()
        });
    }

    pub fn acquire(&mut self, threads: Threads, from: &Knowledge) {
        let WarpKnowledge { common, private } = &mut self.warps[threads.index()];
        match private.iter_mut().find(|(lanes, _)| *lanes == threads.lanes) {
            _ if threads.lanes == ALL_LANES => common.join(from),
            Some((_, known)) => known.join(from),
            None => private.push((threads.lanes, from.clone())),
        }
    }

    /// Makes a warp stand for a thread of another block, and know just what that does.
    pub fn impersonate(&mut self, warp: u8, known: Knowledge) {
        self.warps.resize_with(usize::from(warp) + 1, WarpKnowledge::default);
        self.warps[usize::from(warp)] = WarpKnowledge { common: known, private: Vec::new() };
    }

    /// Whether any thread of the first so many `warps` knows a fact.
    pub fn anyone_knows(&self, warps: usize, fact: impl Fn(&Knowledge) -> bool) -> bool {
        let knows =
            |it: &WarpKnowledge| fact(&it.common) || it.private.iter().any(|it| fact(&it.1));
        self.warps[..warps].iter().any(knows)
    }

    pub fn pooled(&mut self, threads: Threads) -> Knowledge {
        let mut known = Knowledge::default();
        self.release(threads, &mut known);
        known
    }
}
