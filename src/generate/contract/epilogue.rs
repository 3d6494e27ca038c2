//! Sums leave through shared memory. That makes every access of the fused operations wide and
//! coalesced whatever layout the sums had, and puts their code in one loop.

use super::schedule::Schedule;
use crate::generate::function::Function;
use crate::generate::kernel::Kernel;
use crate::generate::memory::Buffer;
use crate::generate::site::Site;
use crate::graph::contraction::Contraction;
use crate::graph::index::{Index, compose};
use crate::graph::scalar::{ElementExt, ScalarOp};
use crate::graph::size::div_ceil;
use crate::mlir::Value;

pub struct Epilogue<'a> {
    /// Its first member is the sum.
    pub f: &'a Function,
    pub contraction: &'a Contraction,
    pub schedule: Schedule,
    pub batch: &'a Index,
    pub tile: [Index; 2],
    pub thread: Index,
}

impl Epilogue<'_> {
    /// The tile leaves in so many `slabs` of rows. `put` writes a thread's part of one, at a pitch.
    pub fn write<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        slabs: i64,
        put: impl Fn(&mut Kernel<'_, 'c>, Buffer<'c>, i64, i64),
    ) {
        let (element, Schedule { tile: [down, across], slices, .. }) =
            (self.f.members[0].1.element(), self.schedule);
        let [_, rows, columns, _] = self.contraction.sizes();
        let (height, threads) = (down / slabs, self.schedule.threads(k.machine));
        let (pitch, item) = match self.schedule.is_matrix() {
            true => (across + 8, 1),
            false => (across + 4, if k.machine.async_copy { 1 } else { 4 }),
        };
        let slab = k.shared("result_tile", element, slices * height * pitch, item);
        let width = columns.alignment(self.f.width(k, &self.f.members[1..]).min(8));
        let (unit, stores_down) = (width.max(item), self.stores_down(k));
        let add = if element.is_float() { ScalarOp::AddF } else { ScalarOp::AddI };

        k.comment(
            "The sums leave through shared memory, so that the accesses after them are coalesced.",
        );
        k.repeat(slabs, |k, number| {
            k.name(&number, "slab");
            k.barrier();
            for each in 0..slabs {
                k.when_equal(&number, each, |k| put(k, slab, pitch, each));
            }
            k.barrier();
            let units = height * across / unit;
            k.repeat(div_ceil(units, threads), |k, step| {
                let (place, exists) = k.clamp(step * threads + &self.thread, units.into());
                let (row, column) = match stores_down {
                    true => (place.remainder(height), place.quotient(height) * unit),
                    false => (place.quotient(across / unit), place.remainder(across / unit) * unit),
                };
                let mut values = k.read(slab, &(&row * pitch + &column), unit);
                for slice in 1..slices {
                    let more = k.read(slab, &((&row + slice * height) * pitch + &column), unit);
                    for (value, more) in values.iter_mut().zip(more) {
                        *value = k.apply(add, &[*value, more], element);
                    }
                }
                let (row, inside) = k.clamp(&self.tile[0] * down + &number * height + row, rows);
                let inside = [exists, inside].concat();
                for (start, values) in
                    (0..).step_by(width as usize).zip(values.chunks(width as usize))
                {
                    self.store(k, &row, &self.tile[1] * across + &column + start, &inside, values);
                }
            });
        });
    }

    fn store<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        row: &Index,
        column: Index,
        row_inside: &[Index],
        sums: &[Value<'c>],
    ) {
        let ((hero, nest), width) = (&self.f.members[0], sums.len() as i64);
        let runs = self.contraction.sizes()[2].floor_div(width);
        let (run, inside) = k.clamp(column.quotient(width), runs);
        k.name(row, "row");
        k.name(&run, "column");
        let mut site =
            Site::new((0..width).map(|lane| self.point(self.batch, row, &(&run * width + lane))));
        site.members.insert(*hero, sums.to_vec());
        k.when(&[row_inside, &inside].concat(), |k| {
            self.f.store(k, &mut site, nest.shape.len(), &[])
        });
    }

    fn point(&self, batch: &Index, row: &Index, column: &Index) -> Vec<Index> {
        let mut point = self.contraction.point([batch, row, column, &Index::from(0)]);
        point.truncate(self.f.members[0].1.shape.len());
        point
    }

    /// Whether the result runs down the rows in memory, as a convolution's does in NCHW.
    fn stores_down(&self, k: &Kernel) -> bool {
        let (any, store) = (Index::loops(&self.contraction.sizes()), &self.f.stores[0]);
        let position = k
            .tensors
            .position(store.result, &compose(&store.at, &self.point(&any[0], &any[1], &any[2])));
        position.stride(1) == 1 && position.stride(2) != 1
    }
}
