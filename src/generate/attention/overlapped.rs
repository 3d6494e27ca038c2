//! Attention's loop on warpgroups, whose products run in the background. While the threads work out a
//! block's softmax, the tensor cores multiply the weights of the block before by their values.

use super::deferred::Rescaling;
use super::softmax::Running;
use super::tiled::{KEYS, VALUES};
use super::weigher::Weigher;
use crate::generate::kernel::Kernel;
use crate::generate::tile::Tile;
use crate::generate::tile::load::Loader;
use crate::generate::tile::mma::{Matrix, Mma};
use crate::generate::tile::pipeline::{Flow, Step};

pub struct Overlapped<'a, 'c> {
    pub weigher: &'a Weigher<'a, 'c>,
    pub queries: &'a Matrix<'c>,
    pub key: &'a Loader<'a, 'c>,
    pub value: &'a Loader<'a, 'c>,
    pub qk: &'a Mma<'c>,
    pub pv: &'a Mma<'c>,
}

impl<'c> Overlapped<'_, 'c> {
    pub fn run(&self, k: &mut Kernel<'_, 'c>, flow: &Flow<'_, 'c>, running: &Running) {
        let (weigher, first, results) = (self.weigher, flow.step(k, 0.into()), &running.results);
        let scores = self.qk.zeros(k, "scores");
        self.start_scoring(k, &first, &scores);
        self.end_scoring(k, &first, 0, &scores);
        weigher.weigh(k, running, (&first.number, &scores), Rescaling::Never);
        let p = self.pv.hold(k, &Matrix::Registers(scores.clone()));

        k.comment("For each block of keys: its scores, and their softmax during p @ v of the block before.");
        flow.each_step(k, 1, &[&[p.array], &running.arrays()[..]].concat(), |k, step| {
            let before = step.previous();
            self.start_scoring(k, step, &scores);
            self.start_weighing(k, &before, &p, results);
            self.end_scoring(k, step, 1, &scores);
            let rescale = weigher.weigh(k, running, (&step.number, &scores), Rescaling::Later);
            k.await_wgmma(0, &[results.array], &[p.array]);
            before.release(k, VALUES);
            rescale.expect("warpgroups vote").apply(k, results);
            self.pv.pack(k, &scores, &[0.into(), 0.into()], &p);
        });

        let last = flow.step(k, &flow.job.steps.count - 1);
        self.start_weighing(k, &last, &p, results);
        k.await_wgmma(0, &[results.array], &[p.array]);
    }

    fn start_scoring(&self, k: &mut Kernel<'_, 'c>, step: &Step<'_, 'c>, scores: &Tile) {
        let keys = self.key.at(&step.acquire(k, KEYS));
        self.qk.start(k, self.queries, &keys, scores, false);
    }

    /// So many `later` products may go on.
    fn end_scoring(&self, k: &mut Kernel<'_, 'c>, step: &Step<'_, 'c>, later: i64, scores: &Tile) {
        let words =
            if let Matrix::Fragments(words) = self.queries { Some(words.array) } else { None };
        k.await_wgmma(later, &[scores.array], words.as_slice());
        step.release(k, KEYS);
    }

    fn start_weighing(
        &self,
        k: &mut Kernel<'_, 'c>,
        step: &Step<'_, 'c>,
        p: &Tile,
        results: &Tile,
    ) {
        let values = self.value.at(&step.acquire(k, VALUES));
        self.pv.start(k, &Matrix::Fragments(p.clone()), &values, results, true);
    }
}
