//! Copies an operand's tiles from global to shared memory: through registers, by `cp.async` or by TMA.

use super::mma::{Matrix, operand_tile};
use super::pipeline::Crew;
use super::shared::SharedTile;
use super::{Tile, moved};
use crate::generate::arrays::Array;
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::site::Site;
use crate::generate::warpgroups::PANEL_WIDTH;
use crate::graph::index::Index;
use crate::graph::nest::{Term, inside};
use crate::graph::size::div_ceil;
use crate::layout::copy::{Patches, Raster};
use crate::layout::shared::SharedLayout;
use crate::layout::{COLUMN, ROW};
use crate::mlir::Value;
use crate::plan::operand::{Operand, Source, TensorMap};

/// Among no more tiles than this, the one that is cut short is no rare case.
const FEW: i64 = 4;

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
    /// The registers that a tile passes through, if it does.
    held: Option<Array>,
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
        let loader =
            Loader { operand, tile, names, crew, held: None, spacing: layout.shape, sharers: 1 };
        let ([length, lines], steps) = (loader.unit(k), loader.steps(k));
        let held = (!loader.is_async())
            .then(|| k.array(names.next, operand.element, &[steps, lines], length));
        Loader { held, ..loader }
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
        self.widest(k).min(self.unit(k)[0])
    }

    fn widest(&self, k: &Kernel) -> i64 {
        let Operand { extents, along, element, async_width, .. } = self.operand;
        async_width.unwrap_or(extents[*along].alignment(k.vector_width(*element)))
    }

    /// How threads turn the tile, if it runs another way than the operand does.
    fn patches(&self, k: &Kernel) -> Option<Patches> {
        let (SharedLayout { shape, along, element, .. }, threads) =
            (self.tile.layout, self.crew.tiling.threads());
        (along != self.operand.along)
            .then(|| Patches::new(shape, threads, [k.vector_width(element); 2]))
    }

    /// What a thread moves in a step: so many neighbours in each of so many lines.
    fn unit(&self, k: &Kernel) -> [i64; 2] {
        self.patches(k).map_or([self.widest(k).max(self.tile.buffer.ty.width), 1], |it| it.shape)
    }

    fn steps(&self, k: &Kernel) -> i64 {
        let elements: i64 = self.tile.layout.shape.iter().product();
        div_ceil(elements, self.crew.tiling.threads() * self.unit(k).iter().product::<i64>())
    }

    /// Where this thread's unit of a `step` starts in the tile.
    fn start(&self, k: &mut Kernel, step: &Index) -> [Index; 2] {
        let (SharedLayout { shape, along, .. }, threads) =
            (self.tile.layout, self.crew.tiling.threads());
        let (patches, raster) =
            (self.patches(k), Raster::along(shape, along, self.unit(k)[0], threads));
        let start =
            |number: &Index| patches.map_or_else(|| raster.start(number), |it| it.start(number));
        let (first, own) = (start(&self.crew.thread), start(&(step * threads + &self.crew.thread)));
        let names =
            if patches.is_some() { ["patch_row", "patch_run"] } else { ["load_line", "load_run"] };
        [ROW, COLUMN].map(|axis| {
            let (name, further) = (names[usize::from(axis == along)], &own[axis] - &first[axis]);
            if further.is_never_negative() {
                k.named(&first[axis], name) + further
            } else {
                own[axis].clone()
            }
        })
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

    /// Starts a `tile` on its way. What `cp.async` cannot copy waits in registers for [`Loader::put`].
    pub fn fetch(&self, k: &mut Kernel<'_, 'c>, tile: &Place, stage: &Index) {
        if !self.operand.pieces.is_empty() {
            return self.in_its_piece(k, tile, |k, _, piece, tile| piece.fetch(k, tile, stage));
        }
        let (operand, depth) = (self.operand, self.tile.layout.shape[COLUMN]);
        let extent = operand.extents[COLUMN];
        let is_rarely_cut = extent.alignment(depth) < depth && !extent.is_at_most(FEW * depth);
        let is_copy = matches!(operand.nest.term(operand.term), Term::Load { .. });
        if !(k.machine.keeps_loops && self.held.is_some() && is_copy && is_rarely_cut) {
            return self.fetch_units(k, tile, stage, false);
        }
        // One branch for the workgroup costs less than one for each load.
        let room = Index::from(extent - depth) - &tile.tile[COLUMN] * self.spacing[COLUMN];
        let fetch = |k: &mut Kernel<'_, 'c>, is_whole| {
            self.fetch_units(k, tile, stage, is_whole);
            Vec::new()
        };
        k.choose(&[room], &[], |k| fetch(k, true), |k| fetch(k, false));
    }

    /// A tile that `is_whole` ends within K.
    fn fetch_units(&self, k: &mut Kernel<'_, 'c>, tile: &Place, stage: &Index, is_whole: bool) {
        let (operand, [length, lines], run) = (self.operand, self.unit(k), self.run(k));
        let loops = [self.steps(k), lines, length / run];
        k.unroll_all(&loops, &mut |k, number| {
            let at = number.unflatten(&loops);
            let mut start = self.start(k, &at[0]);
            start[1 - operand.along] = &start[1 - operand.along] + &at[1];
            start[operand.along] = &start[operand.along] + &at[2] * run;
            let first =
                [ROW, COLUMN].map(|axis| &tile.tile[axis] * self.spacing[axis] + &start[axis]);
            let (points, exists) =
                points(k, operand, (&tile.batch, first, is_whole), run, self.names.row);
            if let Some(held) = self.held {
                let values = evaluate(k, operand, points, &exists);
                return k.set_all(held, &(number * run), &values);
            }
            let Source { tensor, position, when } =
                operand.source(k.tensors, &points[0]).expect("it is in memory");
            let to = self.tile.position(k, stage, start);
            k.start_copy(tensor, &position, &[exists, when].concat(), self.tile.buffer, &to, run);
        });
    }

    pub fn put(&self, k: &mut Kernel<'_, 'c>, stage: &Index) {
        let Some(held) = self.held else { return };
        let ([length, lines], is_turned) = (self.unit(k), self.patches(k).is_some());
        let (writes, width, apart) =
            if is_turned { (length, lines, length) } else { (1, length, 1) };
        k.unroll(self.steps(k), |k, step| {
            k.unroll(writes, |k, row| {
                let numbers: Vec<Index> =
                    (0..width).map(|i| step * (length * lines) + row + i * apart).collect();
                let (values, [top, left]) = (k.get_all(held, &numbers), self.start(k, step));
                self.tile.write(k, stage, [top + row, left], &values);
            });
        });
    }

    /// Both at once.
    pub fn load(&self, k: &mut Kernel<'_, 'c>, tile: &Place, stage: &Index) {
        self.fetch(k, tile, stage);
        self.put(k, stage);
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

/// The nest's points for a `run` from the element `first` on, and the condition that its K exists. Past
/// the last row any values will do, since their results are dropped. Past K only zeros will. If the
/// caller knows that it `has_k`, there is no condition.
fn points(
    k: &mut Kernel,
    operand: &Operand,
    (batch, first, has_k): (&Index, [Index; 2], bool),
    run: i64,
    row_name: &'static str,
) -> (Vec<Vec<Index>>, Condition) {
    let runs = [ROW, COLUMN].map(|axis| if axis == operand.along { run } else { 1 });
    let [(row, _), (column, exists)] = [ROW, COLUMN].map(|axis| {
        let number = first[axis].quotient(runs[axis]);
        if has_k && axis == COLUMN {
            return (number, Vec::new());
        }
        k.clamp(number, operand.extents[axis].floor_div(runs[axis]))
    });
    k.name(&row, row_name);
    k.name(&column, "depth");
    let point = |lane: i64| {
        let mut at = [&row * runs[ROW], &column * runs[COLUMN]];
        at[operand.along] = &at[operand.along] + lane;
        operand.point(batch, &at)
    };
    ((0..run).map(point).collect(), exists)
}

fn evaluate<'c>(
    k: &mut Kernel<'_, 'c>,
    operand: &Operand,
    points: Vec<Vec<Index>>,
    exists: &Condition,
) -> Vec<Value<'c>> {
    k.or_zeros(exists, operand.element, points.len(), |k| {
        Site::new(points).evaluate(k, &operand.nest, operand.term)
    })
}

/// Fills a `tile` in registers straight from global memory. The thread's first element is at `start`.
pub fn load_directly(
    k: &mut Kernel,
    operand: &Operand,
    (batch, start): (&Index, &[Index; 2]),
    tile: &Tile,
) {
    let most = if operand.along == COLUMN {
        tile.layout.run(COLUMN, k.vector_width(operand.element))
    } else {
        1
    };
    let run = operand.extents[COLUMN].alignment(most.min(tile.lanes));
    tile.each_item(k, |k, first| {
        k.unroll(tile.lanes / run, |k, part| {
            let register = first + part * run;
            let (points, exists) = points(
                k,
                operand,
                (batch, moved(start, tile.layout.offset(&register)), false),
                run,
                "row",
            );
            let values = evaluate(k, operand, points, &exists);
            k.set_all(tile.array, &register, &values);
        });
    });
}

fn map_of(operand: &Operand) -> &TensorMap {
    operand.tensor_map.as_ref().expect("the schedule was chosen for TMA")
}
