//! Copies an operand's tiles from global to shared memory: through registers, by `cp.async` or by TMA.

use super::mma::{Matrix, operand_tile};
use super::pipeline::Crew;
use super::shared::SharedTile;
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::site::Site;
use crate::generate::warpgroups::PANEL_WIDTH;
use crate::graph::index::Index;
use crate::graph::nest::inside;
use crate::layout::copy::Raster;
use crate::layout::shared::SharedLayout;
use crate::layout::{COLUMN, ROW};
use crate::mlir::Value;
use crate::plan::operand::{Operand, Source, TensorMap};

/// What people call a tile, the values on their way to it, and its rows.
#[derive(Clone, Copy)]
pub struct Names {
    pub tile: &'static str,
    pub next: &'static str,
    pub row: &'static str,
}

/// Which tile of which matrix of the batch.
pub struct Place {
    pub batch: Index,
    pub tile: [Index; 2],
}

pub struct Loader<'a, 'c> {
    pub operand: &'a Operand,
    pub tile: SharedTile<'c>,
    pub names: Names,
    crew: &'a Crew,
    /// How far apart tiles start along each axis. They may overlap.
    spacing: [i64; 2],
    /// So many workgroups need the same tile. Each loads some of its lines for all.
    sharers: i64,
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
        Loader { operand, tile, names, crew, spacing: layout.shape, sharers: 1 }
    }

    /// With tiles that start so many rows apart.
    pub fn spaced(self, rows: i64) -> Self {
        Loader { spacing: [rows, self.spacing[COLUMN]], ..self }
    }

    /// With the same tiles in all workgroups of a cluster.
    pub fn shared(self) -> Self {
        Loader { sharers: self.crew.cluster, ..self }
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
            .map(|step| raster.start(&(&self.crew.thread + step * raster.threads)))
            .collect()
    }

    /// The nest's points for the run at `start` of a `tile`, and the condition that its K exists. Past
    /// the last row any values will do, since their results are dropped. Past K only zeros will.
    fn points(
        &self,
        k: &mut Kernel<'_, 'c>,
        Place { batch, tile }: &Place,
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
            operand.point(batch, &at)
        };
        ((0..run[operand.along]).map(point).collect(), exists)
    }

    /// Branches to the piece that has a tile, and gives its number, its loader and the tile's place in it.
    fn in_its_piece(
        &self,
        k: &mut Kernel<'_, 'c>,
        Place { batch, tile }: &Place,
        visit: impl Fn(&mut Kernel<'_, 'c>, usize, &Loader<'_, 'c>, &Place),
    ) {
        for (number, (start, operand)) in self.operand.pieces.iter().enumerate() {
            let rows = self.spacing[ROW];
            let (own, count) = (&tile[ROW] - start / rows, operand.extents[ROW].ceil_div(rows));
            k.when(&inside(std::slice::from_ref(&own), &[count]), |k| {
                let own = k.index(&own);
                let tile = [k.register(own, count), tile[COLUMN].clone()];
                visit(
                    k,
                    number,
                    &Loader { operand, ..*self },
                    &Place { batch: batch.clone(), tile },
                );
            });
        }
    }

    /// How many values [`Loader::fetch`] returns.
    pub fn held(&self) -> usize {
        let elements: i64 = self.tile.layout.shape.iter().product();
        if self.is_async() { 0 } else { (elements / self.crew.tiling.threads()) as usize }
    }

    /// Starts a `tile` on its way. What `cp.async` cannot copy comes back in
    /// registers, for [`Loader::put`].
    pub fn fetch(&self, k: &mut Kernel<'_, 'c>, tile: &Place, stage: &Index) -> Vec<Value<'c>> {
        if !self.operand.pieces.is_empty() {
            self.in_its_piece(k, tile, |k, _, piece, tile| piece.load(k, tile, stage));
            return Vec::new();
        }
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
    pub fn load(&self, k: &mut Kernel<'_, 'c>, tile: &Place, stage: &Index) {
        let held = self.fetch(k, tile, stage);
        self.put(k, stage, &held);
    }

    /// Declares a tensor map for each of its sources, for [`Loader::start_tma`].
    pub fn tensor_maps(&self, k: &mut Kernel<'_, 'c>) -> Vec<Value<'c>> {
        self.operand
            .sources()
            .into_iter()
            .map(|it| k.tensor_map(map_of(it), self.lines()))
            .collect()
    }

    /// Of one copy by TMA.
    fn lines(&self) -> i64 {
        self.tile.layout.shape[1 - self.tile.layout.along] / self.sharers
    }

    /// For one thread alone. The `barrier` counts the bytes as they arrive.
    pub fn start_tma(
        &self,
        k: &mut Kernel<'_, 'c>,
        maps: &[Value<'c>],
        place @ Place { batch, tile }: &Place,
        stage: &Index,
        barrier: &Index,
    ) {
        if !self.operand.pieces.is_empty() {
            return self.in_its_piece(k, place, |k, number, piece, place| {
                piece.start_tma(k, &maps[number..], place, stage, barrier)
            });
        }
        let (SharedLayout { shape, along, .. }, matrix) =
            (self.tile.layout, map_of(self.operand).matrix.at(std::slice::from_ref(batch)));
        let first = [ROW, COLUMN].map(|axis| &tile[axis] * self.spacing[axis]);
        let line = self.crew.group.remainder(self.sharers) * self.lines();
        for offset in (0..shape[along]).step_by(PANEL_WIDTH as usize) {
            let corner =
                [ROW, COLUMN].map(|axis| if axis == along { offset.into() } else { line.clone() });
            let to = self.tile.address(k, stage, corner);
            let at = [&(&first[along] + offset), &(&first[1 - along] + &line), &matrix];
            k.copy_panel((&to, self.sharers), maps[0], at, barrier);
        }
    }
}

fn map_of(operand: &Operand) -> &TensorMap {
    operand.tensor_map.as_ref().expect("the schedule was chosen for TMA")
}
