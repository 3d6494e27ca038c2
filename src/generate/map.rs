//! The map generator: elementwise work and layout changes.

use super::function::Function;
use super::kernel::{Condition, Kernel};
use super::site::Site;
use crate::graph::TensorId;
use crate::graph::index::{Index, compose};
use crate::graph::size::{Size, div_ceil};

const THREADS: i64 = 256;

/// Below this many elements, narrower accesses cost less than separate code for the last few.
const TAIL_THRESHOLD: i64 = 1 << 14;

const TILE: i64 = 32;
const TILE_THREADS: i64 = 128;

/// Returns the schedule, for people.
pub fn generate(k: &mut Kernel, f: &Function) -> String {
    let domain = &f.members[0].1.shape;
    let width = f.width(k, &f.members);
    match transposed_loads(k, f, domain) {
        Some((axis, loads)) => tiled(k, f, domain, width, axis, &loads),
        None => linear(k, f, domain, width),
    }
}

/// Each thread takes one vector of neighbouring elements.
fn linear(k: &mut Kernel, f: &Function, domain: &[Size], width: i64) -> String {
    let count: Size = domain.iter().product();
    let width = if count.is_at_most(TAIL_THRESHOLD - 1) { count.alignment(width) } else { width };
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
    format!("map, {width} wide")
}

type Load = (TensorId, Vec<Index>);

/// Loads that run along memory on some outer axis of the domain, and that axis.
fn transposed_loads(k: &Kernel, f: &Function, domain: &[Size]) -> Option<(usize, Vec<Load>)> {
    let inner = domain.iter().rposition(|&extent| extent != 1)?;
    let contiguous_axis = |tensor: TensorId, at: &[Index]| {
        let position = k.tensors.position(tensor, at);
        let axis = (0..inner).find(|&axis| position.stride(axis) == 1)?;
        let is_big =
            [domain[axis], domain[axis + 1..].iter().product()].iter().all(|n| n.typical() >= 8);
        (is_big && position.stride(inner).abs() >= 8 && !position.is_computed()).then_some(axis)
    };
    let (mut chosen, mut loads) = (None, Vec::new());
    for access in f.members.iter().flat_map(|(_, nest)| nest.accesses()) {
        if f.nest(access.tensor).is_none()
            && access.guards.is_empty()
            && let Some(axis) = contiguous_axis(access.tensor, access.at)
            && *chosen.get_or_insert(axis) == axis
            && !loads.contains(&(access.tensor, access.at.to_vec()))
        {
            loads.push((access.tensor, access.at.to_vec()));
        }
    }
    // More tiles would leave too few workgroups running at once.
    loads.truncate(3);
    // A shader may hold any element in a word.
    let bytes =
        |load: &Load| TILE * (TILE + 2) * k.tensors[load.0].ty.element.bytes().max(4) as i64;
    while loads.iter().map(bytes).sum::<i64>() > k.machine.max_shared_bytes {
        loads.pop();
    }
    Some((chosen?, loads))
}

/// A workgroup reads a tile down its columns into shared memory, and works along its rows, so
/// that both sides are coalesced. Rows count the axes up to `axis`, and columns the others.
fn tiled(
    k: &mut Kernel,
    f: &Function,
    domain: &[Size],
    width: i64,
    axis: usize,
    loads: &[Load],
) -> String {
    let (outer, inner) = domain.split_at(axis + 1);
    let (rows, columns) = (outer.iter().product::<Size>(), inner.iter().product::<Size>());
    let tiles = [rows.ceil_div(TILE), columns.ceil_div(TILE)];
    let (group, thread) = k.launch(tiles[0] * tiles[1], TILE_THREADS);
    let corner = group.unflatten(&tiles);
    let point =
        |row: Index, column: Index| [row.unflatten(outer), column.unflatten(inner)].concat();
    // One spare element in each row keeps a column's elements in different banks.
    let slot = |row: &Index, column: &Index| row * (TILE + 1) + column;
    let most = TILE * TILE / TILE_THREADS;

    // A step's line of the tile and its first place along it; then the same in the whole domain.
    let place =
        |k: &mut Kernel, step: Index, width: i64, along: usize| -> ([Index; 4], Condition) {
            let unit = step * TILE_THREADS + &thread;
            let (line, start) = (unit.quotient(TILE / width), unit.remainder(TILE / width));
            let (lines, length) = if along == 0 { (columns, rows) } else { (rows, columns) };
            let (whole_line, line_inside) = k.clamp(&corner[1 - along] * TILE + &line, lines);
            let (whole_start, start_inside) =
                k.clamp(&corner[along] * (TILE / width) + &start, length.floor_div(width));
            let names = if along == 0 { ["column", "row"] } else { ["row", "column"] };
            k.name(&whole_line, names[0]);
            k.name(&whole_start, names[1]);
            (
                [line, start * width, whole_line, whole_start * width],
                [line_inside, start_inside].concat(),
            )
        };

    let mut buffers = Vec::new();
    for (tensor, at) in loads {
        let element = k.tensors[*tensor].ty.element;
        let (buffer, width) = (
            k.shared("tile", element, TILE * (TILE + 1), 1),
            domain[axis].alignment(k.vector_width(element).min(most)),
        );
        k.repeat(most / width, |k, step| {
            let ([column, row, whole_column, whole_row], inside) = place(k, step, width, 0);
            let source = |lane| {
                k.tensors.position(
                    *tensor,
                    &compose(at, &point(&whole_row + lane, whole_column.clone())),
                )
            };
            let positions: Vec<Index> = (0..width).map(source).collect();
            k.when(&inside, |k| {
                for (lane, value) in (0..).zip(k.load(*tensor, &positions, &Vec::new())) {
                    k.write(buffer, &slot(&(&row + lane), &column), &[value]);
                }
            });
        });
        buffers.push(buffer);
    }
    k.comment("The tile was filled down its columns, and is used along its rows.");
    k.barrier();

    let width = columns.alignment(width.min(most));
    k.repeat(most / width, |k, step| {
        let ([row, column, whole_row, whole_column], inside) = place(k, step, width, 1);
        let mut site =
            Site::new((0..width).map(|lane| point(whole_row.clone(), &whole_column + lane)));
        k.when(&inside, |k| {
            for (load, &buffer) in loads.iter().zip(&buffers) {
                let values =
                    (0..width).flat_map(|lane| k.read(buffer, &slot(&row, &(&column + lane)), 1));
                site.staged.insert(load.clone(), values.collect());
            }
            f.store(k, &mut site, domain.len(), &[]);
        });
    });
    format!("map, {TILE}x{TILE} transposing tiles, {width} wide")
}
