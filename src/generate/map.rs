//! The generator of Map: elementwise work and layout changes.

use super::kernel::Kernel;
use super::site::Site;
use super::tile::shared::SharedTile;
use crate::graph::index::{Index, compose};
use crate::graph::size::{Size, div_ceil};
use crate::layout::copy::Raster;
use crate::layout::shared::{SharedLayout, Skew};
use crate::layout::{COLUMN, ROW};
use crate::plan::function::Function;
use crate::plan::map::{Schedule, THREADS, TILE, TILE_THREADS, Transpose};

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    match &schedule.transpose {
        Some(transpose) => transposing(k, f, schedule.width, transpose),
        None => linear(k, f, schedule.width),
    }
}

/// Each thread takes one vector of neighbouring elements.
fn linear(k: &mut Kernel, f: &Function, width: i64) {
    let domain = &f.main().shape[..];
    let count: Size = domain.iter().product();
    let (vectors, tail) = (count.floor_div(width), count.modulo(width));
    let (subgroup, most) = (k.machine.subgroup_size, THREADS.min(k.machine.max_threads));
    let threads = vectors.as_fixed().map_or(most, |n| most.min(div_ceil(n, subgroup) * subgroup));
    let id = k.launch_threads(vectors.max(1).ceil_div(threads), threads);
    k.name(&id, "id");

    for (start, units, lanes) in [(Size::Fixed(0), vectors, width), (vectors * width, tail, 1)] {
        if units != 0 {
            let (unit, inside) = k.clamp(id.clone(), units);
            k.name(&unit, "index");
            let points = (0..lanes).map(|lane| (&unit * lanes + (start + lane)).unflatten(domain));
            k.when(&inside, |k| f.store(k, &mut Site::new(points), domain.len(), &[]));
        }
    }
}

/// A workgroup reads a tile down its columns into shared memory, and works along its rows, so
/// that both sides are coalesced.
fn transposing(k: &mut Kernel, f: &Function, width: i64, Transpose { axis, loads }: &Transpose) {
    let domain = &f.main().shape;
    let (outer, inner) = domain.split_at(axis + 1);
    let extents = [outer, inner].map(|axes| axes.iter().product::<Size>());
    let counts = extents.map(|extent| extent.ceil_div(TILE));
    let (group, thread) = k.launch(counts[ROW] * counts[COLUMN], TILE_THREADS);
    let (corner, stage) = (group.unflatten(&counts), &Index::from(0));

    // The lanes of a thread's run in a step: their places in the tile, and their points in the domain.
    let run = |k: &mut Kernel, raster: Raster, step: Index| {
        let (start, mut length) = (raster.start(&(step * TILE_THREADS + &thread)), [1, 1]);
        length[raster.along] = raster.unit;
        let [(row, has_row), (column, has_column)] = [ROW, COLUMN].map(|axis| {
            let first = &corner[axis] * TILE + &start[axis];
            k.clamp(first.quotient(length[axis]), extents[axis].floor_div(length[axis]))
        });
        k.name(&row, "row");
        k.name(&column, "column");
        let lane = |lane: i64| {
            let [down, across] = if raster.along == ROW { [lane, 0] } else { [0, lane] };
            let (row, column) = (&row * length[ROW] + down, &column * length[COLUMN] + across);
            let point = [row.unflatten(outer), column.unflatten(inner)].concat();
            ([&start[ROW] + down, &start[COLUMN] + across], point)
        };
        let (places, points): (Vec<_>, Vec<_>) = (0..raster.unit).map(lane).unzip();
        (places, points, [has_row, has_column].concat())
    };

    let mut tiles = Vec::new();
    for (tensor, at) in loads {
        let element = k.tensors[*tensor].ty.element;
        // One spare element in each row keeps a column's elements in different banks.
        let skew = Skew::Padded { padding: 1, period: TILE };
        let layout = SharedLayout { element, shape: [TILE; 2], along: COLUMN, stages: 1, skew };
        let tile = SharedTile::new(k, "tile", layout, 1);
        let unit = domain[*axis].alignment(k.vector_width(element).min(TILE * TILE / TILE_THREADS));
        let raster = Raster::along([TILE; 2], ROW, unit, TILE_THREADS);
        k.repeat(raster.steps(), |k, step| {
            let (places, points, exists) = run(k, raster, step);
            let positions: Vec<Index> = points
                .iter()
                .map(|point| k.tensors.position(*tensor, &compose(at, point)))
                .collect();
            k.when(&exists, |k| {
                for (place, value) in
                    places.into_iter().zip(k.load(*tensor, &positions, &Vec::new()))
                {
                    tile.write(k, stage, place, &[value]);
                }
            });
        });
        tiles.push(tile);
    }
    k.comment("The tile was filled down its columns, and is used along its rows.");
    k.barrier();

    let raster = Raster::along([TILE; 2], COLUMN, width, TILE_THREADS);
    k.repeat(raster.steps(), |k, step| {
        let (places, points, exists) = run(k, raster, step);
        let mut site = Site::new(points);
        k.when(&exists, |k| {
            for (load, tile) in loads.iter().zip(&tiles) {
                let values = places.iter().flat_map(|place| tile.read(k, stage, place.clone(), 1));
                site.staged.insert(load.clone(), values.collect());
            }
            f.store(k, &mut site, domain.len(), &[]);
        });
    });
}
