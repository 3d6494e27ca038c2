//! The ring where the threads that multiply also load: through registers, or by `cp.async`.

use super::{Flow, Pipeline, Step, Stream};
use crate::generate::kernel::Kernel;
use crate::graph::index::Index;

impl<'a, 'c> Pipeline<'a, 'c> {
    /// How many phases load while one is used. A `wgmma` still reads the stage before.
    fn ahead(&self) -> i64 {
        self.phases.len() as i64 * self.stages - 1 - i64::from(self.crew.tiling.is_on_warpgroups())
    }

    fn streams(&self, phase: i64) -> &[Stream<'a, 'c>] {
        &self.phases[phase as usize % self.phases.len()]
    }
}

impl<'c> Flow<'_, 'c> {
    pub(super) fn fill(&self, k: &mut Kernel<'_, 'c>) {
        let (pipeline, job) = (self.pipeline, &self.job);
        for phase in 0..pipeline.ahead() {
            let round = Index::from(phase / pipeline.phases.len() as i64);
            for stream in pipeline.streams(phase) {
                stream.loader.load(k, &stream.place(job, &(&job.steps.first + &round)), &round);
            }
            self.commit(k);
        }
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
        let fetch = |stream: &Stream<'_, 'c>| {
            let loader = stream.loader;
            let held = k.or_zeros(&exists, loader.operand.element, loader.held(), |k| {
                loader.fetch(k, &stream.place(job, &next), &next_stage)
            });
            held.iter().take(1).for_each(|&value| k.name_value(value, loader.names.next));
            held
        };
        let streams = pipeline.streams(phase + ahead);
        let held: Vec<_> = streams.iter().map(fetch).collect();
        flow.commit(k);
        let result = body(k, &stage);
        for (stream, held) in streams.iter().zip(held).filter(|(_, held)| !held.is_empty()) {
            k.when(&exists, |k| stream.loader.put(k, &next_stage, &held));
        }
        result
    }
}
