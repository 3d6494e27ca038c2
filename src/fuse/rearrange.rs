//! Transposes and slices of weights, at the speed of memory.

use std::collections::HashMap;

use crate::graph::index::{Atom, Var, strides};
use crate::graph::nest::Nest;
use crate::graph::size::Size;
use crate::graph::weights::Bytes;
use crate::graph::{TensorId, Tensors};

/// A view whose every loop has a stride, as a transpose or a slice has. It is copied in squares, so
/// that both sides stay in the cache.
pub fn rearranged(
    tensors: &Tensors,
    nest: &Nest,
    inputs: &HashMap<TensorId, Bytes>,
) -> Option<Vec<u8>> {
    let (source, at) = nest.as_view()?;
    let position = tensors.position(source, at);
    position
        .terms()
        .iter()
        .all(|(atom, _)| matches!(atom, Atom::Var(Var::Loop(_), _)))
        .then_some(())?;
    position.is_within(tensors[source].ty.count()).then_some(())?;
    let (own, size) = (strides(&nest.shape), nest.element().bytes());
    let axis = |i: usize| Axis {
        extent: nest.shape[i].fixed(),
        from: position.stride(i),
        to: own[i].fixed(),
    };
    let mut axes: Vec<Axis> = (0..own.len()).map(axis).filter(|axis| axis.extent > 1).collect();
    let across = axes.pop()?;
    axes.sort_by_key(|axis| std::cmp::Reverse(axis.from.abs()));
    let down = axes.pop().unwrap_or(Axis { extent: 1, from: 0, to: 0 });

    let mut data = vec![0; nest.shape.iter().product::<Size>().fixed() as usize * size];
    let copy = match size {
        1 => copy_plane::<1>,
        2 => copy_plane::<2>,
        4 => copy_plane::<4>,
        _ => copy_plane::<8>,
    };
    for plane in 0..axes.iter().map(|axis| axis.extent).product() {
        let (mut rest, mut start) = (plane, [position.offset().fixed(), 0]);
        for Axis { extent, from, to } in axes.iter().rev() {
            (start, rest) =
                ([start[0] + rest % extent * from, start[1] + rest % extent * to], rest / extent);
        }
        copy(&inputs[&source], &mut data, start, [down, across]);
    }
    Some(data)
}

/// A loop, and its strides in the source and in the result.
#[derive(Clone, Copy)]
struct Axis {
    extent: i64,
    from: i64,
    to: i64,
}

fn copy_plane<const N: usize>(
    from: &[u8],
    to: &mut [u8],
    start: [i64; 2],
    [down, across]: [Axis; 2],
) {
    const SIDE: i64 = 32;
    let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
    for top in (0..down.extent).step_by(SIDE as usize) {
        for left in (0..across.extent).step_by(SIDE as usize) {
            for row in top..down.extent.min(top + SIDE) {
                for column in left..across.extent.min(left + SIDE) {
                    to[(start[1] + row * down.to + column * across.to) as usize] =
                        from[(start[0] + row * down.from + column * across.from) as usize];
                }
            }
        }
    }
}
