//! Schedules of Map.

use std::fmt;

use super::context::Context;
use super::cost::Usage;
use super::function::{Function, Member};
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::size::Size;

pub const THREADS: i64 = 256;

/// Below this many elements, narrower accesses cost less than separate code for the last few.
const TAIL_THRESHOLD: i64 = 1 << 14;

pub const TILE: i64 = 32;
pub const TILE_THREADS: i64 = 128;

pub type Load = (TensorId, Vec<Index>);

#[derive(Clone)]
pub struct Schedule {
    /// Neighbouring elements that a thread takes at once.
    pub width: i64,
    pub transpose: Option<Transpose>,
}

/// Loads that pass through tiles in shared memory. Rows count the axes up to `axis`, along which
/// they run in memory, and columns the others.
#[derive(Clone)]
pub struct Transpose {
    pub axis: usize,
    pub loads: Vec<Load>,
}

impl Schedule {
    pub fn of(cx: Context, f: &Function) -> Schedule {
        let (domain, widest) = (&f.main().shape, f.width(cx.machine, cx.tensors, &f.members));
        let (count, transpose) = (domain.iter().product::<Size>(), transposed_loads(cx, f, domain));
        let width = match &transpose {
            Some(Transpose { axis, .. }) => {
                let columns: Size = domain[axis + 1..].iter().product();
                columns.alignment(widest.min(TILE * TILE / TILE_THREADS))
            }
            None if count.is_at_most(TAIL_THRESHOLD - 1) => count.alignment(widest),
            None => widest,
        };
        Schedule { width, transpose }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.transpose {
            Some(_) => write!(f, "map, {TILE}x{TILE} transposing tiles, {} wide", self.width),
            None => write!(f, "map, {} wide", self.width),
        }
    }
}

/// Of any schedule that spreads the points evenly.
pub fn usage(cx: Context, f: &Function) -> Usage {
    let points = cx.guess.of(f.main().extents().iter().product()) as f64;
    let in_group = (4 * THREADS) as f64;
    let bytes = in_group * bytes_per_point(cx, f, &f.members, points);
    Usage { groups: points / in_group, steps: 1.0, bytes, ..Usage::default() }
}

/// What `members` load and store. The biggest tensor is loaded for every point, and the smaller ones
/// are taken to stay in a processor's cache.
pub fn bytes_per_point(cx: Context, f: &Function, members: &[Member], points: f64) -> f64 {
    let is_stored = |id: TensorId| members.iter().any(|member| member.0 == id);
    let stored = f.stores.iter().filter(|store| is_stored(store.member)).map(|store| store.member);
    let types =
        f.loads(members).map(|(tensor, _)| tensor).chain(stored).map(|id| &cx.tensors[id].ty);
    let sizes: Vec<(f64, f64)> =
        types.map(|ty| (cx.guess.of(ty.count()) as f64, ty.element.bytes() as f64)).collect();
    let biggest = sizes.iter().fold(1.0, |most, (count, _)| count.max(most)).min(points);
    sizes.iter().map(|(count, bytes)| (count / biggest).min(1.0) * bytes).sum()
}

/// Loads that run along memory on some outer axis of the domain.
fn transposed_loads(cx: Context, f: &Function, domain: &[Size]) -> Option<Transpose> {
    let inner = domain.iter().rposition(|&extent| extent != 1)?;
    let contiguous_axis = |tensor: TensorId, at: &[Index]| {
        let position = cx.tensors.position(tensor, at);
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
        |load: &Load| TILE * (TILE + 2) * cx.tensors[load.0].ty.element.bytes().max(4) as i64;
    while loads.iter().map(bytes).sum::<i64>() > cx.machine.max_shared_bytes {
        loads.pop();
    }
    Some(Transpose { axis: chosen?, loads })
}
