//! The ring that one thread fills by TMA. Each place in it has a barrier that says that it is full, and
//! one that says that it is free.

use super::{Flow, Job, Pipeline, Step};
use crate::generate::kernel::Kernel;
use crate::generate::warpgroups::{ADDRESSES, WARP};
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::mlir::Value;

/// Of a thread, where a whole warpgroup produces and two consume. They add up to all that there are.
const PRODUCER_REGISTERS: i64 = 24;
const CONSUMER_REGISTERS: i64 = 240;

/// The address of those of a ring with so many `places`.
pub(super) fn barriers(k: &mut Kernel, places: i64) -> Index {
    let buffer = k.shared("barriers", Element::I64, 2 * places, 1);
    let address = k.shared_address(buffer);
    k.name_value(address, "first_barrier");
    k.register(address, ADDRESSES.into())
}

impl<'c> Pipeline<'_, 'c> {
    /// Those that say that a place is full, and that it is free.
    fn barriers_of(&self, phase: i64, stage: &Index) -> [Index; 2] {
        let full =
            (stage + phase * self.stages) * 16 + self.barriers.as_ref().expect("it has them");
        [full.clone(), full + 8]
    }

    pub(super) fn with_producer(
        &self,
        k: &mut Kernel<'_, 'c>,
        consume: impl FnOnce(&mut Kernel<'_, 'c>),
        locate: &impl Fn(&mut Kernel<'_, 'c>, &Index) -> Job,
    ) {
        let (consumers, thread) = (self.crew.tiling.threads(), k.index(&self.crew.thread));
        let thread = k.register(thread, (consumers + self.crew.producers).into());
        let maps: Vec<Vec<Vec<Value>>> = self
            .phases
            .iter()
            .map(|phase| phase.iter().map(|it| it.loader.tensor_maps(k)).collect())
            .collect();
        k.when(&[&thread * -1], |k| {
            k.unroll(self.phases.len() as i64 * self.stages, |k, place| {
                let [full, free] = self.barriers_of(0, place);
                k.start_barrier(&full, 1);
                k.start_barrier(&free, consumers / WARP * self.crew.cluster);
            });
            k.publish_barriers();
        });
        let is_clustered = self.crew.cluster > 1;
        if is_clustered {
            k.cluster_barrier()
        } else {
            k.barrier()
        }

        // The others may still arrive at its barriers.
        let leave = |k: &mut Kernel<'_, 'c>| {
            if is_clustered {
                k.cluster_barrier();
            }
            Vec::new()
        };
        let shifts_registers = self.crew.producers > WARP;
        let consume = |k: &mut Kernel<'_, 'c>| {
            if shifts_registers {
                k.set_registers(CONSUMER_REGISTERS, true);
            }
            consume(k);
            leave(k)
        };
        let produce = |k: &mut Kernel<'_, 'c>| {
            if shifts_registers {
                k.set_registers(PRODUCER_REGISTERS, false);
            }
            k.comment("One thread loads each stage, once all warps are done with it.");
            k.when_equal(&thread, &consumers.into(), |k| {
                self.each_job(k, locate, |k, flow| {
                    flow.each_step(k, 0, &[], |k, step| {
                        (0..).zip(&maps).for_each(|(phase, maps)| step.produce(k, phase, maps));
                    });
                });
            });
            leave(k)
        };
        let consumes = [Index::from(consumers - 1) - &thread];
        if let Some(test) = k.test(&consumes) {
            k.mark_as_uniform(test);
        }
        k.choose(&consumes, &[], consume, produce);
    }
}

impl<'c> Step<'_, 'c> {
    /// Its stage, and how often the ring has gone round.
    fn position(&self) -> [Index; 2] {
        let (stages, count) = (self.flow.pipeline.stages, &self.flow.before + &self.round);
        [count.remainder(stages), count.quotient(stages)]
    }

    /// The step before, for its barriers alone.
    pub fn previous(&self) -> Self {
        let round = &self.round + (2 * self.flow.pipeline.stages - 1);
        Step { flow: self.flow, round, number: self.number.clone() }
    }

    /// Waits for a phase's tiles, and gives their stage.
    pub fn acquire(&self, k: &mut Kernel<'_, 'c>, phase: i64) -> Index {
        let [stage, lap] = self.position();
        let [full, _] = self.flow.pipeline.barriers_of(phase, &stage);
        k.define(&[(&stage, "stage")]);
        k.await_phase(&full, &lap);
        stage
    }

    /// Says that this warp is done with a phase's tiles.
    pub fn release(&self, k: &mut Kernel<'_, 'c>, phase: i64) {
        let (pipeline, [stage, _]) = (self.flow.pipeline, self.position());
        let [_, free] = pipeline.barriers_of(phase, &stage);
        let (lane, cluster) = (pipeline.crew.thread.remainder(WARP), pipeline.crew.cluster);
        k.when(&[Index::from(cluster - 1) - &lane], |k| {
            if cluster > 1 { k.arrive_in(&lane, &free) } else { k.arrive(&free) }
        });
    }

    fn produce(&self, k: &mut Kernel<'_, 'c>, phase: i64, maps: &[Vec<Value<'c>>]) {
        let (Flow { pipeline, job, .. }, [stage, lap]) = (self.flow, self.position());
        let ([full, free], streams) =
            (pipeline.barriers_of(phase, &stage), &pipeline.phases[phase as usize]);
        k.define(&[(&stage, "stage"), (&full, "full")]);
        k.await_phase(&free, &(lap + 1));
        k.expect_bytes(
            &full,
            streams.iter().map(|it| it.loader.tile.layout.bytes() / pipeline.stages).sum(),
        );
        for (stream, maps) in streams.iter().zip(maps) {
            stream.loader.start_tma(k, maps, &stream.place(job, &self.number), &stage, &full);
        }
    }
}
