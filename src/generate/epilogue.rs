//! What is fused after Contract and Attention.

use super::kernel::Kernel;
use super::site::Site;
use super::tile::drain::{Results, Run};
use super::tile::load::Place;
use super::tile::mma::Mma;
use crate::layout::{COLUMN, ROW};
use crate::plan::epilogue::Epilogue;
use crate::plan::function::Function;

/// The `results` are those of each of `f`'s operations, in one tile.
pub fn write<'c>(
    k: &mut Kernel<'_, 'c>,
    f: &Function,
    epilogue: &Epilogue,
    mma: &Mma<'c>,
    Place { batch, tile }: &Place,
    results: Vec<Results>,
) {
    let (Epilogue { axes, width, next, .. }, (_, nest)) = (epilogue, &f.members[0]);
    let ([rows, columns], width) = (axes.extents(nest), *width);
    mma.drain(k, results, (width, *next), |k, Run { start, exists, values }| {
        let (row, has_row) = k.clamp(&tile[ROW] * mma.shape.m + &start[ROW], rows);
        let column = &tile[COLUMN] * mma.shape.n + &start[COLUMN];
        let (run, has_run) = k.clamp(column.quotient(width), columns.floor_div(width));
        k.name(&row, "row");
        k.name(&run, "column");
        let point = |lane: i64| axes.point(nest, batch, &[row.clone(), &run * width + lane]);
        let mut site = Site::new((0..width).map(point));
        site.members.extend(f.operations().map(|it| it.0).zip(values));
        k.when(&[exists, has_row, has_run].concat(), |k| {
            f.store(k, &mut site, nest.shape.len(), &[])
        });
    });
}
