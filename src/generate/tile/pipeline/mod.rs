//! The ring of stages in which tiles load while earlier ones are used.
//!
//! A step of the loop has one or more *phases*, each with tiles of its own. While one phase is
//! consumed, all other places of the ring are being filled. So a matmul has one phase, and attention's
//! keys and values are two. The threads that multiply may also load (`together.rs`), or a producer does
//! that by TMA (`producer.rs`).

mod producer;
mod together;

use super::load::{Loader, Place};
use crate::generate::arrays::Array;
use crate::generate::kernel::Kernel;
use crate::graph::index::Index;
use crate::graph::size::Size;
use crate::layout::tiling::Tiling;

/// The threads of a workgroup.
pub struct Crew {
    pub tiling: Tiling,
    /// Among those that multiply.
    pub thread: Index,
    /// So many more are there for TMA.
    pub producers: i64,
    pub group: Index,
    is_persistent: bool,
    /// So many workgroups share some loads, and so each other's places in the ring.
    pub cluster: i64,
}

impl Crew {
    /// Sets the launch's size, with a workgroup for each of so many `jobs`.
    pub fn launch(
        k: &mut Kernel,
        tiling: Tiling,
        producers: i64,
        jobs: Size,
        is_persistent: bool,
    ) -> Crew {
        let (group, thread) = k.launch(jobs, tiling.threads() + producers);
        let thread = k.index(&thread);
        let thread = k.register(thread, tiling.threads().into());
        Crew { tiling, thread, producers, group, is_persistent, cluster: 1 }
    }

    /// The jobs must be a multiple of so many, and neighbours alike in their steps.
    pub fn in_clusters(self, k: &mut Kernel, cluster: i64) -> Crew {
        if cluster > 1 {
            k.form_clusters(cluster);
        }
        Crew { cluster, ..self }
    }
}

/// The making of one tile of results.
pub struct Job {
    pub place: Place,
    pub steps: Steps,
}

/// So many of the numbers below `end`, from `first` on. There is at least one.
pub struct Steps {
    pub first: Index,
    pub count: Index,
    pub end: Size,
    /// What people call a step's number, and the next one's.
    pub names: [&'static str; 2],
}

impl Steps {
    pub fn along_k(end: Size) -> Steps {
        Steps { first: 0.into(), count: end.into(), end, names: ["k_step", "next_k_step"] }
    }
}

/// A loader's tiles in a line: the step is their number along one axis.
pub struct Stream<'a, 'c> {
    pub loader: &'a Loader<'a, 'c>,
    pub axis: usize,
    /// Along the other, they have the number that the job has along this axis, or else 0.
    pub follows: Option<usize>,
}

impl Stream<'_, '_> {
    fn place(&self, Job { place, .. }: &Job, number: &Index) -> Place {
        let line = self.follows.map_or(0.into(), |axis| place.tile[axis].clone());
        let mut tile = [line.clone(), line];
        tile[self.axis] = number.clone();
        Place { batch: place.batch.clone(), tile }
    }
}

pub struct Pipeline<'a, 'c> {
    crew: &'a Crew,
    phases: Vec<Vec<Stream<'a, 'c>>>,
    stages: i64,
    /// Whether a ring of one place has its next tiles wait in registers.
    prefetches: bool,
    /// With TMA, the address of its barriers.
    barriers: Option<Index>,
}

/// A pipeline during one job.
pub struct Flow<'p, 'c> {
    pipeline: &'p Pipeline<'p, 'c>,
    pub job: Job,
    /// The steps of the jobs before, as far as they tell a stage and its barriers' phase.
    before: Index,
    /// Whether `cp.async` is among the copies that it waits for.
    is_async: bool,
}

/// One step of a pipeline's loop.
pub struct Step<'p, 'c> {
    flow: &'p Flow<'p, 'c>,
    /// How many came before.
    pub round: Index,
    pub number: Index,
}

impl<'a, 'c> Pipeline<'a, 'c> {
    /// Outside all loops and branches, if the crew has producers.
    pub fn new(k: &mut Kernel<'_, 'c>, crew: &'a Crew, phases: Vec<Vec<Stream<'a, 'c>>>) -> Self {
        let stages =
            phases.iter().flatten().map(|it| it.loader.tile.layout.stages).min().unwrap_or(1);
        let barriers =
            (crew.producers > 0).then(|| producer::barriers(k, phases.len() as i64 * stages));
        Pipeline { crew, phases, stages, prefetches: false, barriers }
    }

    pub fn prefetching(self) -> Self {
        Pipeline { prefetches: true, ..self }
    }

    /// Lets the threads that multiply `consume` each of the workgroup's jobs, which `locate` finds by
    /// their numbers.
    pub fn run(
        &self,
        k: &mut Kernel<'_, 'c>,
        locate: impl Fn(&mut Kernel<'_, 'c>, &Index) -> Job,
        consume: impl FnOnce(&mut Kernel<'_, 'c>, Flow<'_, 'c>),
    ) {
        match self.barriers {
            Some(_) => self.with_producer(k, |k| self.each_job(k, &locate, consume), &locate),
            None => self.each_job(k, &locate, consume),
        }
    }

    fn each_job(
        &self,
        k: &mut Kernel<'_, 'c>,
        locate: &impl Fn(&mut Kernel<'_, 'c>, &Index) -> Job,
        body: impl FnOnce(&mut Kernel<'_, 'c>, Flow<'_, 'c>),
    ) {
        if !self.crew.is_persistent {
            let job = locate(k, &self.crew.group);
            return body(k, self.flow(job));
        }
        let (none, period) = (k.index(&0.into()), 2 * self.stages);
        k.each_turn(&self.crew.group, vec![none], |k, number, before| {
            k.name(&number, "job");
            let (job, before) = (locate(k, &number), k.register(before[0], period.into()));
            let after = (&before + &job.steps.count).remainder(period);
            body(k, Flow { before, ..self.flow(job) });
            let after = k.index(&after);
            k.name_value(after, "steps_before");
            vec![after]
        });
    }

    pub fn flow(&self, job: Job) -> Flow<'_, 'c> {
        let is_async =
            self.barriers.is_none() && self.phases.iter().flatten().any(|it| it.loader.is_async());
        Flow { pipeline: self, job, before: 0.into(), is_async }
    }

    /// A barrier must come before their memory is used again. A producer's stays in use.
    pub fn release(&self, k: &mut Kernel<'_, 'c>) {
        let streams = self.phases.iter().flatten().filter(|_| self.barriers.is_none());
        streams.for_each(|stream| k.release(stream.loader.tile.buffer));
    }
}

impl<'c> Flow<'_, 'c> {
    /// Starts to load a tile that all steps use. It is there when the first phase is.
    pub fn preload(&mut self, k: &mut Kernel<'_, 'c>, loader: &Loader<'_, 'c>, tile: [Index; 2]) {
        loader.load(k, &Place { batch: self.job.place.batch.clone(), tile }, &0.into());
        self.is_async |= loader.is_async();
    }

    /// Starts on the first steps' tiles.
    pub fn start(&self, k: &mut Kernel<'_, 'c>) {
        if self.pipeline.barriers.is_none() {
            self.fill(k);
        }
    }

    /// After [`Flow::start`], waits for what was preloaded.
    pub fn await_preload(&self, k: &mut Kernel<'_, 'c>) {
        if self.pipeline.barriers.is_none() {
            return self.await_oldest(k);
        }
        self.commit(k);
        self.wait(k, 0);
        k.publish_writes();
        k.barrier_among(self.pipeline.crew.tiling.threads());
    }

    pub fn step(&self, k: &mut Kernel<'_, 'c>, round: Index) -> Step<'_, 'c> {
        let Steps { first, end, names, .. } = &self.job.steps;
        let (number, _) = k.clamp(first + &round, *end);
        k.name(&number, names[0]);
        Step { flow: self, round, number }
    }

    /// Goes through the steps but for the first `skipped`, which change these `arrays`.
    pub fn each_step(
        &self,
        k: &mut Kernel<'_, 'c>,
        skipped: i64,
        arrays: &[Array],
        body: impl FnOnce(&mut Kernel<'_, 'c>, &Step<'_, 'c>),
    ) {
        let (count, end) = (&self.job.steps.count - skipped, self.job.steps.end);
        k.change_in_rounds((&count, end), arrays, |k, round| {
            k.keep_rolled(&round);
            let step = self.step(k, round + skipped);
            body(k, &step);
        });
    }

    /// After the last step, whose MMAs must have ended.
    pub fn finish(&self, k: &mut Kernel<'_, 'c>) {
        let (pipeline, count) = (self.pipeline, &self.job.steps.count);
        if pipeline.crew.is_persistent {
            self.step(k, count - 1).release(k, 0);
        }
        // With fewer steps than stages, tiles are still on their way to memory that is used again.
        if pipeline.barriers.is_none()
            && !(count - (pipeline.stages + pipeline.phases.len() as i64 - 2)).is_never_negative()
        {
            self.wait(k, 0);
        }
    }

    fn commit(&self, k: &mut Kernel) {
        if self.is_async {
            k.commit_copies();
        }
    }

    fn wait(&self, k: &mut Kernel, pending: i64) {
        if self.is_async {
            k.await_copies(pending);
        }
    }
}

impl<'c> Step<'_, 'c> {
    /// Waits for a phase's tiles, and gives `body` their stage. Every phase must be consumed, in order.
    pub fn consume<R>(
        &self,
        k: &mut Kernel<'_, 'c>,
        phase: i64,
        body: impl FnOnce(&mut Kernel<'_, 'c>, &Index) -> R,
    ) -> R {
        if self.flow.pipeline.barriers.is_none() {
            return self.consume_and_load(k, phase, body);
        }
        let stage = self.acquire(k, phase);
        let result = body(k, &stage);
        // An MMA runs in the background, so it is the step before that this warp is now done with.
        k.when(&[&self.round - 1], |k| self.previous().release(k, phase));
        result
    }
}
