//! The ring where the threads that multiply also load: through registers, or by `cp.async`.

use super::{Flow, Pipeline, Step, Stream};
use crate::generate::kernel::Kernel;
use crate::graph::index::Index;

impl<'a, 'c> Pipeline<'a, 'c> {
    /// How many phases load while one is used. A `wgmma` still reads the stage before.
    fn ahead(&self) -> i64 {
        (self.places() - 1 - i64::from(self.crew.tiling.is_on_warpgroups()))
            .max(self.prefetches.into())
    }

    fn places(&self) -> i64 {
        self.phases.len() as i64 * self.stages
    }

    fn streams(&self, phase: i64) -> &[Stream<'a, 'c>] {
        &self.phases[phase as usize % self.phases.len()]
    }
}

impl<'c> Flow<'_, 'c> {
    pub(super) fn fill(&self, k: &mut Kernel<'_, 'c>) {
        let (pipeline, job) = (self.pipeline, &self.job);
        let load = |k: &mut Kernel<'_, 'c>, phase: i64, round: &Index| {
            for stream in pipeline.streams(phase) {
                stream.loader.load(k, &stream.place(job, &(&job.steps.first + round)), round);
            }
            self.commit(k);
        };
        let phases = pipeline.phases.len() as i64;
        let (rounds, rest) = (pipeline.ahead() / phases, pipeline.ahead() % phases);
        k.unroll(rounds, |k, round| (0..phases).for_each(|phase| load(k, phase, round)));
        (0..rest).for_each(|phase| load(k, phase, &rounds.into()));
    }

    /// One barrier both publishes the oldest phase's tiles and frees those of the phase before.
    pub(super) fn await_oldest(&self, k: &mut Kernel<'_, 'c>) {
        self.wait(k, self.pipeline.ahead() - 1);
        if self.pipeline.crew.tiling.is_on_warpgroups() {
            k.publish_writes();
        }
        k.barrier();
    }
}

impl<'c> Step<'_, 'c> {
    pub(super) fn consume_and_load<R>(
        &self,
        k: &mut Kernel<'_, 'c>,
        phase: i64,
        body: impl FnOnce(&mut Kernel<'_, 'c>, &Index) -> R,
    ) -> R {
        let (flow @ Flow { pipeline, job, .. }, round) = (self.flow, &self.round);
        let (stages, ahead, stage) =
            (pipeline.stages, pipeline.ahead(), round.remainder(pipeline.stages));
        if ahead == 0 {
            k.barrier();
            for stream in pipeline.streams(phase) {
                stream.loader.load(k, &stream.place(job, &self.number), &stage);
            }
            flow.commit(k);
            flow.wait(k, 0);
            k.barrier();
            return body(k, &stage);
        }

        k.define(&[(&stage, "stage")]);
        flow.await_oldest(k);
        let (later, steps) = ((phase + ahead) / pipeline.phases.len() as i64, &job.steps);
        let exists: Vec<Index> =
            (later > 0).then(|| &steps.count - round - (later + 1)).into_iter().collect();
        let (next, next_stage) =
            (k.clamp(&self.number + later, steps.end).0, (round + later).remainder(stages));
        k.define(&[(&next, steps.names[1]), (&next_stage, "next_stage")]);
        let (streams, mut held) = (pipeline.streams(phase + ahead), Vec::new());
        for stream in streams.iter().filter(|_| !exists.iter().any(Index::is_always_negative)) {
            let (loader, place) = (stream.loader, stream.place(job, &next));
            if loader.is_async() {
                k.when(&exists, |k| loader.load(k, &place, &next_stage));
            } else {
                // The last step loads its own tile again, which costs less than two branches in each.
                loader.fetch(k, &place, &next_stage);
                held.push(loader);
            }
        }
        flow.commit(k);
        if !held.is_empty() {
            k.keep_order();
        }
        let result = body(k, &stage);
        if pipeline.places() == 1 && !held.is_empty() {
            k.barrier();
        }
        held.into_iter().for_each(|loader| loader.put(k, &next_stage));
        result
    }
}
