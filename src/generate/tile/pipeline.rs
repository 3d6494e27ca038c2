//! The ring of stages in which tiles load while earlier ones are used.
//!
//! A step of the loop has one or more *phases*, each with tiles of its own. While one phase is
//! consumed, all other places of the ring are being filled. So a matmul has one phase and several
//! stages, and attention's keys and values are two phases with a stage each.

use super::load::Loader;
use crate::generate::kernel::Kernel;
use crate::generate::warpgroups::{ADDRESSES, WARP};
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::layout::atom::Family;
use crate::layout::tiling::Tiling;
use crate::mlir::Value;

/// A loader's tiles in a line: the step is their number along one axis.
pub struct Stream<'a, 'c> {
    pub loader: &'a Loader<'a, 'c>,
    pub axis: usize,
    /// Their number along the other.
    pub line: Index,
}

impl Stream<'_, '_> {
    fn tile(&self, number: &Index) -> [Index; 2] {
        let mut tile = [self.line.clone(), self.line.clone()];
        tile[self.axis] = number.clone();
        tile
    }
}

/// So many of the numbers below `end`, from `first` on.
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

pub struct Pipeline<'a, 'c> {
    phases: Vec<Vec<Stream<'a, 'c>>>,
    stages: i64,
    tiling: Tiling,
    thread: &'a Index,
    steps: Steps,
    /// Whether `cp.async` is among the copies that it waits for.
    is_async: bool,
    /// With TMA, the address of a barrier for each stage that says that it is full, and then of one
    /// that says that it is free.
    barriers: Option<Index>,
}

/// One step of a pipeline's loop.
pub struct Step<'p, 'c> {
    pipeline: &'p Pipeline<'p, 'c>,
    /// How many came before.
    round: Index,
    pub number: Index,
}

/// With the warp that runs TMA, if there is one.
pub fn threads(tiling: Tiling) -> i64 {
    tiling.threads() + if uses_tma(tiling) { WARP } else { 0 }
}

fn uses_tma(tiling: Tiling) -> bool {
    tiling.atom.family == Family::Wgmma
}

/// The condition that a thread multiplies.
pub fn is_consumer(tiling: Tiling, thread: &Index) -> [Index; 1] {
    [Index::from(tiling.threads() - 1) - thread]
}

impl<'a, 'c> Pipeline<'a, 'c> {
    pub fn new(
        k: &mut Kernel<'_, 'c>,
        tiling: Tiling,
        thread: &'a Index,
        steps: Steps,
        phases: Vec<Vec<Stream<'a, 'c>>>,
    ) -> Self {
        let loaders = || phases.iter().flatten().map(|stream| stream.loader);
        let stages = loaders().map(|loader| loader.tile.layout.stages).min().unwrap_or(1);
        let is_async = loaders().any(Loader::is_async);
        let barriers = uses_tma(tiling).then(|| {
            let buffer = k.shared("barriers", Element::I64, 2 * stages, 1);
            let address = k.shared_address(buffer);
            k.register(address, ADDRESSES.into())
        });
        Pipeline { phases, stages, tiling, thread, steps, is_async, barriers }
    }

    /// Loads a tile that all steps use. It is there when the first phase is.
    pub fn preload(&mut self, k: &mut Kernel<'_, 'c>, loader: &Loader<'_, 'c>, tile: &[Index; 2]) {
        loader.load(k, tile, &0.into());
        self.is_async |= loader.is_async();
    }

    /// How many phases load while one is used.
    fn ahead(&self) -> i64 {
        self.phases.len() as i64 * self.stages - 1
    }

    fn streams(&self, phase: i64) -> &[Stream<'a, 'c>] {
        &self.phases[phase as usize % self.phases.len()]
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

    /// Carries a `state` through the steps, each of which must consume every phase in order. Only
    /// consumers get the state, which they then `finish`.
    pub fn for_each(
        &self,
        k: &mut Kernel<'_, 'c>,
        comment: &'static str,
        state: Vec<Value<'c>>,
        body: impl FnOnce(&mut Kernel<'_, 'c>, &Step<'_, 'c>, Vec<Value<'c>>) -> Vec<Value<'c>>,
        finish: impl FnOnce(&mut Kernel<'_, 'c>, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let consume = |k: &mut Kernel<'_, 'c>| {
            k.comment(comment);
            let state = self.each_step(k, state.clone(), body);
            finish(k, state)
        };
        let Some(barriers) = &self.barriers else {
            self.fill(k);
            let state = consume(k);
            // With fewer steps than stages, zeros are still on their way to memory that is used again.
            if !self.steps.end.is_at_least(self.stages - 1) {
                self.wait(k, 0);
            }
            return state;
        };
        let maps: Vec<Value> = self.phases[0].iter().map(|it| it.loader.tensor_map(k)).collect();
        k.when(&[self.thread * -1], |k| {
            for stage in 0..self.stages {
                k.start_barrier(&(barriers + 8 * stage), 1);
                k.start_barrier(
                    &(barriers + 8 * (self.stages + stage)),
                    self.tiling.threads() / WARP,
                );
            }
            k.publish_barriers();
        });
        k.barrier();
        let produce = |k: &mut Kernel<'_, 'c>| {
            k.when_equal(self.thread, self.tiling.threads(), |k| {
                self.each_step(k, Vec::new(), |k, step, nothing| {
                    step.produce(k, &maps);
                    nothing
                });
            });
            state.clone()
        };
        k.choose(
            &is_consumer(self.tiling, self.thread),
            &vec![Element::F32; state.len()],
            consume,
            produce,
        )
    }

    fn fill(&self, k: &mut Kernel<'_, 'c>) {
        for phase in 0..self.ahead() {
            let round = Index::from(phase / self.phases.len() as i64);
            for stream in self.streams(phase) {
                stream.loader.load(k, &stream.tile(&(&self.steps.first + &round)), &round);
            }
            self.commit(k);
        }
    }

    fn each_step(
        &self,
        k: &mut Kernel<'_, 'c>,
        state: Vec<Value<'c>>,
        body: impl FnOnce(&mut Kernel<'_, 'c>, &Step<'_, 'c>, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let Steps { first, count, end, names } = &self.steps;
        let step = |k: &mut Kernel<'_, 'c>, round: Index, state| {
            let (number, _) = k.clamp(first + &round, *end);
            k.name(&number, names[0]);
            body(k, &Step { pipeline: self, round, number }, state)
        };
        match count.as_size() {
            Some(count) => k.fold(count, state, step),
            None => k.fold_some(count, *end, state, step),
        }
    }

    /// A barrier must come before their memory is used again.
    pub fn release(&self, k: &mut Kernel<'_, 'c>) {
        self.phases.iter().flatten().for_each(|stream| k.release(stream.loader.tile.buffer));
    }
}

impl<'c> Step<'_, 'c> {
    /// Waits for a phase's tiles, and gives `body` their stage.
    pub fn consume<R>(
        &self,
        k: &mut Kernel<'_, 'c>,
        phase: i64,
        body: impl FnOnce(&mut Kernel<'_, 'c>, &Index) -> R,
    ) -> R {
        let (pipeline, round) = (self.pipeline, &self.round);
        let (stages, ahead, stage) =
            (pipeline.stages, pipeline.ahead(), round.remainder(pipeline.stages));
        if let Some([full, _]) = self.barriers(round) {
            k.await_phase(&full, &round.quotient(stages));
            let result = body(k, &stage);
            // An MMA runs in the background, so it is the step before that this warp is now done with.
            let [_, free] = self.barriers(&(round + (stages - 1))).expect("it has them");
            k.when(&[pipeline.thread.remainder(WARP) * -1, round - 1], |k| k.arrive(&free));
            return result;
        }
        if ahead == 0 {
            k.barrier();
            pipeline
                .streams(phase)
                .iter()
                .for_each(|it| it.loader.load(k, &it.tile(&self.number), &stage));
            pipeline.commit(k);
            pipeline.wait(k, 0);
            k.barrier();
            return body(k, &stage);
        }

        // One barrier both publishes this phase's tiles and frees those of the phase before.
        k.define(&[(&stage, "stage")]);
        pipeline.wait(k, ahead - 1);
        k.barrier();
        let (later, steps) = ((phase + ahead) / pipeline.phases.len() as i64, &pipeline.steps);
        let exists: Vec<Index> =
            (later > 0).then(|| &steps.count - round - (later + 1)).into_iter().collect();
        let (next, next_stage) =
            (k.clamp(&self.number + later, steps.end).0, (round + later).remainder(stages));
        k.define(&[(&next, steps.names[1]), (&next_stage, "next_stage")]);
        let fetch = |stream: &Stream<'_, 'c>| {
            let loader = stream.loader;
            let held = k.or_zeros(&exists, loader.operand.element, loader.held(), |k| {
                loader.fetch(k, &stream.tile(&next), &next_stage)
            });
            held.iter().take(1).for_each(|&value| k.name_value(value, loader.names.next));
            held
        };
        let streams = pipeline.streams(phase + ahead);
        let held: Vec<_> = streams.iter().map(fetch).collect();
        pipeline.commit(k);
        let result = body(k, &stage);
        for (stream, held) in streams.iter().zip(held).filter(|(_, held)| !held.is_empty()) {
            k.when(&exists, |k| stream.loader.put(k, &next_stage, &held));
        }
        result
    }

    /// Those that say that a round's stage is full, and that it is free.
    fn barriers(&self, round: &Index) -> Option<[Index; 2]> {
        let full = round.remainder(self.pipeline.stages) * 8 + self.pipeline.barriers.as_ref()?;
        Some([full.clone(), full + 8 * self.pipeline.stages])
    }

    fn produce(&self, k: &mut Kernel<'_, 'c>, maps: &[Value<'c>]) {
        let (Pipeline { phases, stages, .. }, round) = (self.pipeline, &self.round);
        let [full, free] = self.barriers(round).expect("it has them");
        k.await_phase(&free, &(round.quotient(*stages) + 1));
        k.expect_bytes(
            &full,
            phases[0].iter().map(|it| it.loader.tile.layout.bytes() / stages).sum(),
        );
        for (stream, &map) in phases[0].iter().zip(maps) {
            stream.loader.start_tma(
                k,
                map,
                &stream.tile(&self.number),
                &round.remainder(*stages),
                &full,
            );
        }
    }
}
