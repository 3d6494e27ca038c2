//! A workgroup's part of the keys, where several share them: see `plan/attention/flash.rs`.

use super::live::Blocks;
use super::scores::Head;
use super::softmax::{Running, number, only_if};
use crate::generate::kernel::Kernel;
use crate::generate::tile::Tile;
use crate::generate::tile::reduce::Team;
use crate::graph::index::Index;
use crate::graph::scalar::Element::{F32, I32};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::size::Size;
use crate::mlir::Value;
use crate::plan::function::Function;

pub struct Part {
    pub number: Index,
    pub count: Size,
}

impl Part {
    /// Its share of the `live` blocks, of so many `blocks` in all. There are no more parts than those.
    pub fn share(&self, k: &mut Kernel, live: Blocks, blocks: Size) -> Blocks {
        if self.count == 1 {
            return live;
        }
        let [first, end] = match live.count.as_size() {
            Some(count) => [0, 1].map(|next| {
                k.index(&(((&self.number + next) * count).quotient(self.count) + &live.first))
            }),
            None => {
                // Every part needs a block, and a hidden one does no harm.
                let [parts, all] = [self.count, blocks].map(|it| k.index(&it.into()));
                let [first, count] = [&live.first, &live.count].map(|it| k.index(it));
                let count = k.apply(MaxSI, &[count, parts], I32);
                let latest = k.apply(SubI, &[all, count], I32);
                let first = k.apply(MinSI, &[first, latest], I32);
                k.must_fit(&(self.count * blocks).into());
                [0, 1].map(|next| {
                    let factors = [k.index(&(&self.number + next)), count];
                    let before = k.apply(MulI, &factors, I32);
                    let before = k.apply(DivSI, &[before, parts], I32);
                    k.apply(AddI, &[first, before], I32)
                })
            }
        };
        let (first, end) = (k.register(first, blocks), k.register(end, blocks + 1));
        Blocks { count: end - &first, first }
    }

    /// How many parts get any of the `live` blocks, if each is to have one or more.
    pub fn active(&self, k: &mut Kernel, live: &Blocks) -> Index {
        if self.count == 1 {
            return 1.into();
        }
        let sides = [k.index(&live.count), k.index(&self.count.into())];
        let active = k.apply(MinSI, &sides, I32);
        k.name_value(active, "active_parts");
        k.register(active, self.count + 1)
    }

    /// Its share, as one of those.
    pub fn active_share(
        &self,
        k: &mut Kernel,
        live: Blocks,
        blocks: Size,
        active: &Index,
    ) -> Blocks {
        if self.count == 1 {
            return live;
        }
        k.must_fit(&(self.count * blocks).into());
        let [first, end] = [0, 1].map(|next| {
            let factors = [k.index(&(&self.number + next)), k.index(&live.count)];
            let sides = [k.apply(MulI, &factors, I32), k.index(active)];
            let before = k.apply(DivUI, &sides, I32);
            k.register(before, blocks + next)
        });
        Blocks { count: end - &first, first: first + live.first }
    }

    /// Lets each row take in the sink of its `query`, which belongs to the first part. The totals must be whole.
    pub fn add_sinks(
        &self,
        k: &mut Kernel,
        head: &Head,
        query: &dyn Fn(&Index) -> Index,
        running: &Running,
    ) {
        let Some(term) = head.work.parts.sink else { return };
        let sinks = Tile::plain(k, "sinks", [running.rows(), 1], F32, 1);
        k.unroll(running.rows(), |k, row| {
            let (sink, nothing) = (head.sink(k, term, query(row)), number(k, f64::NEG_INFINITY));
            let own = only_if(k, &[&self.number * -1], sink, nothing);
            k.set(sinks.array, row, own);
        });
        running.advance(k, &sinks, &Team::alone());
    }

    /// The function that stores its results.
    pub fn function(&self, f: &Function) -> Function {
        let mut own = f.clone();
        if self.count != 1 {
            own.stores[0].at[0] = self.number.clone();
        }
        own
    }

    /// Stores a row's maximum and total, for the merge.
    pub fn report<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        f: &Function,
        [batch, row]: [&Index; 2],
        values: [Value<'c>; 2],
    ) {
        let at = |field: i64| [self.number.clone(), batch.clone(), row.clone(), field.into()];
        let positions = [0, 1].map(|field| k.tensors.position(f.results[1], &at(field)));
        k.store(f.results[1], &positions, &values);
    }
}
