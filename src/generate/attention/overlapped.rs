//! Attention's loop on warpgroups, whose products run in the background. While the threads work out a
//! block's softmax, the tensor cores multiply the weights of the block before by their values.

use super::softmax::Running;
use super::tiled::{KEYS, VALUES};
use super::weigher::Weigher;
use crate::generate::kernel::Kernel;
use crate::generate::tile::Tile;
use crate::generate::tile::load::Loader;
use crate::generate::tile::mma::{Matrix, Mma};
use crate::generate::tile::pipeline::{Flow, Step};
use crate::mlir::Value;

pub struct Overlapped<'a, 'c> {
    pub weigher: &'a Weigher<'a, 'c>,
    pub queries: &'a Matrix<'c>,
    pub key: &'a Loader<'a, 'c>,
    pub value: &'a Loader<'a, 'c>,
    pub qk: &'a Mma<'c>,
    pub pv: &'a Mma<'c>,
}

impl<'c> Overlapped<'_, 'c> {
    pub fn run(&self, k: &mut Kernel<'_, 'c>, flow: &Flow<'_, 'c>) -> Running<'c> {
        let (weigher, first) = (self.weigher, flow.step(k, 0.into()));
        let (mut running, products) = (weigher.start(k), self.start_scoring(k, &first));
        let products = self.end_scoring(k, &first, 0, &products);
        // There are no results yet to rescale.
        let (weights, _) = weigher.weights(k, &mut running, &first.number, products);
        let p = self.pv.hold(k, &Matrix::Registers(weights));

        let words = p.len();
        let state = flow.each_step(k, 1, [p, running.into_values()].concat(), |k, step, state| {
            let ((p, running), before) = (state.split_at(words), step.previous());
            let (mut running, products) = (weigher.resume(running), self.start_scoring(k, step));
            let sums = self.start_weighing(k, &before, p, &running);
            let products = self.end_scoring(k, step, 1, &products);
            let (weights, rescale) = weigher.weights(k, &mut running, &step.number, products);
            let sums = k.await_wgmma(0, &sums, p);
            before.release(k, VALUES);
            let results = self.pv.to_tile(k, &sums).rows;
            running.results = rescale.expect("warpgroups vote").apply(k, results);
            [self.pv.hold(k, &Matrix::Registers(weights)), running.into_values()].concat()
        });

        let ((p, running), last) = (state.split_at(words), flow.step(k, &flow.job.steps.count - 1));
        let running = weigher.resume(running);
        let sums = self.start_weighing(k, &last, p, &running);
        let sums = k.await_wgmma(0, &sums, p);
        Running { results: self.pv.to_tile(k, &sums).rows, ..running }
    }

    fn start_scoring(&self, k: &mut Kernel<'_, 'c>, step: &Step<'_, 'c>) -> Vec<Value<'c>> {
        let keys = self.key.at(&step.acquire(k, KEYS));
        self.qk.start(k, self.queries, &keys, None)
    }

    /// So many later products may go on.
    fn end_scoring(
        &self,
        k: &mut Kernel<'_, 'c>,
        step: &Step<'_, 'c>,
        later: i64,
        products: &[Value<'c>],
    ) -> Tile<'c> {
        let words = if let Matrix::Fragments(words) = self.queries { &words[..] } else { &[] };
        let products = k.await_wgmma(later, products, words);
        step.release(k, KEYS);
        self.qk.to_tile(k, &products)
    }

    fn start_weighing(
        &self,
        k: &mut Kernel<'_, 'c>,
        step: &Step<'_, 'c>,
        weights: &[Value<'c>],
        running: &Running<'c>,
    ) -> Vec<Value<'c>> {
        let sums = self.weigher.tile(running.results.clone()).registers(&self.weigher.layout, 0);
        let values = self.value.at(&step.acquire(k, VALUES));
        self.pv.start(k, &Matrix::Fragments(weights.to_vec()), &values, Some(&sums))
    }
}
