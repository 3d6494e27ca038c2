//! Copies an operand's tiles from global to shared memory: through registers, by `cp.async` or by TMA.

use super::mma::{Matrix, operand_tile};
use super::shared::SharedTile;
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::site::Site;
use crate::generate::warpgroups::PANEL_SIDE;
use crate::graph::index::Index;
use crate::layout::copy::Raster;
use crate::layout::shared::SharedLayout;
use crate::layout::tiling::Tiling;
use crate::layout::{COLUMN, ROW};
use crate::mlir::Value;
use crate::plan::operand::{Operand, Source};

/// What people call a tile, the values on their way to it, and its rows.
pub struct Names {
    pub tile: &'static str,
    pub next: &'static str,
    pub row: &'static str,
}

/// Who loads, and from which matrix of the batch.
pub struct Crew<'a> {
    pub tiling: Tiling,
    pub thread: &'a Index,
    pub batch: &'a Index,
}

pub struct Loader<'a, 'c> {
    pub operand: &'a Operand,
    pub tile: SharedTile<'c>,
    pub names: Names,
    crew: &'a Crew<'a>,
    /// How far apart tiles start along each axis. They may overlap.
    spacing: [i64; 2],
}

impl<'a, 'c> Loader<'a, 'c> {
    pub fn new(
        k: &mut Kernel<'_, 'c>,
        crew: &'a Crew,
        operand: &'a Operand,
        layout: SharedLayout,
        names: Names,
    ) -> Self {
        let tile = operand_tile(k, names.tile, crew.tiling, layout);
        Loader { operand, tile, names, crew, spacing: layout.shape }
    }

    /// With tiles that start so many rows apart.
    pub fn spaced(self, rows: i64) -> Self {
        Loader { spacing: [rows, self.spacing[COLUMN]], ..self }
    }

    pub fn at(&self, stage: &Index) -> Matrix<'c> {
        Matrix::Shared(self.tile, stage.clone())
    }

    pub fn is_async(&self) -> bool {
        self.operand.async_width.is_some()
    }

    /// How many neighbours are in or out of range together.
    fn run(&self, k: &Kernel) -> i64 {
        let Operand { extents, along, element, async_width, .. } = self.operand;
        async_width.unwrap_or(extents[*along].alignment(k.vector_width(*element)))
    }

    fn raster(&self, k: &Kernel) -> Raster {
        let (SharedLayout { shape, along, .. }, unit) =
            (self.tile.layout, self.run(k).max(self.tile.buffer.ty.width));
        Raster::along(shape, along, unit, self.crew.tiling.threads())
    }

    /// Where this thread's units start in the tile.
    fn starts(&self, raster: Raster) -> Vec<[Index; 2]> {
        (0..raster.steps())
            .map(|step| raster.start(&(self.crew.thread + step * raster.threads)))
            .collect()
    }

    /// The nest's points for the run at `start` of a `tile`, and the condition that its K exists. Past
    /// the last row any values will do, since their results are dropped. Past K only zeros will.
    fn points(
        &self,
        k: &mut Kernel<'_, 'c>,
        tile: &[Index; 2],
        start: &[Index; 2],
    ) -> (Vec<Vec<Index>>, Condition) {
        let (operand, mut run) = (self.operand, [1, 1]);
        run[operand.along] = self.run(k);
        let [(row, _), (column, exists)] = [ROW, COLUMN].map(|axis| {
            let first = &tile[axis] * self.spacing[axis] + &start[axis];
            k.clamp(first.quotient(run[axis]), operand.extents[axis].floor_div(run[axis]))
        });
        k.name(&row, self.names.row);
        k.name(&column, "depth");
        let point = |lane: i64| {
            let mut at = [&row * run[ROW], &column * run[COLUMN]];
            at[operand.along] = &at[operand.along] + lane;
            operand.point(self.crew.batch, &at)
        };
        ((0..run[operand.along]).map(point).collect(), exists)
    }

    /// How many values [`Loader::fetch`] returns.
    pub fn held(&self) -> usize {
        let elements: i64 = self.tile.layout.shape.iter().product();
        if self.is_async() { 0 } else { (elements / self.crew.tiling.threads()) as usize }
    }

    /// Starts the `tile` with these numbers on its way. What `cp.async` cannot copy comes back in
    /// registers, for [`Loader::put`].
    pub fn fetch(
        &self,
        k: &mut Kernel<'_, 'c>,
        tile: &[Index; 2],
        stage: &Index,
    ) -> Vec<Value<'c>> {
        let (operand, raster, run, mut held) =
            (self.operand, self.raster(k), self.run(k), Vec::new());
        for unit in self.starts(raster) {
            for offset in (0..raster.unit).step_by(run as usize) {
                let mut start = unit.clone();
                start[operand.along] = &unit[operand.along] + offset;
                let (points, exists) = self.points(k, tile, &start);
                match self.is_async().then(|| operand.source(k.tensors, &points[0])).flatten() {
                    Some(Source { tensor, position, when }) => {
                        let to = self.tile.position(k, stage, start);
                        k.start_copy(
                            tensor,
                            &position,
                            &[exists, when].concat(),
                            self.tile.buffer,
                            &to,
                            run,
                        );
                    }
                    None => held.extend(k.or_zeros(&exists, operand.element, run as usize, |k| {
                        Site::new(points).evaluate(k, &operand.nest, operand.term)
                    })),
                }
            }
        }
        held
    }

    pub fn put(&self, k: &mut Kernel<'_, 'c>, stage: &Index, held: &[Value<'c>]) {
        let raster = self.raster(k);
        for (start, values) in
            self.starts(raster).into_iter().zip(held.chunks(raster.unit as usize))
        {
            self.tile.write(k, stage, start, values);
        }
    }

    /// Both at once.
    pub fn load(&self, k: &mut Kernel<'_, 'c>, tile: &[Index; 2], stage: &Index) {
        let held = self.fetch(k, tile, stage);
        self.put(k, stage, &held);
    }

    /// Declares its tensor map, for [`Loader::start_tma`].
    pub fn tensor_map(&self, k: &mut Kernel<'_, 'c>) -> Value<'c> {
        k.tensor_map(self.operand.tensor_map.as_ref().expect("the schedule was chosen for TMA"))
    }

    /// For one thread alone. The `barrier` counts the bytes as they arrive.
    pub fn start_tma(
        &self,
        k: &mut Kernel<'_, 'c>,
        map: Value<'c>,
        tile: &[Index; 2],
        stage: &Index,
        barrier: &Index,
    ) {
        let is_batched = self.operand.tensor_map.as_ref().is_some_and(|map| map.sizes[2] != 1);
        let batch = if is_batched { self.crew.batch.clone() } else { 0.into() };
        let SharedLayout { shape, along, .. } = self.tile.layout;
        for row in (0..shape[ROW]).step_by(PANEL_SIDE as usize) {
            let from = [&tile[ROW] * self.spacing[ROW] + row, &tile[COLUMN] * self.spacing[COLUMN]];
            let to = self.tile.address(k, stage, [row.into(), 0.into()]);
            k.copy_panel(&to, map, [&from[along], &from[1 - along], &batch], barrier);
        }
    }
}
