//! Schedules of Reduce for windows that slide both ways over an image with its channels last.
//!
//! A workgroup copies the pixels of its outputs and their halo to shared memory, with any padding. So each
//! comes from the second-level cache about once, and is tested against the image's edges once.

use std::fmt;

use super::context::Context;
use super::function::Function;
use super::reduce::domain;
use super::window::{loaded_terms, slides};
use crate::graph::index::{Index, Var};
use crate::graph::nest::TermId;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::{Size, div_ceil};

/// A thread's channels, and a workgroup's outputs side by side.
pub const LANES: i64 = 4;
pub const ACROSS: i64 = 8;

/// Of a pixel in shared memory: all banks.
const LINE_BYTES: i64 = 128;

const THREADS: i64 = 128;

/// Of all that is unrolled, by `Nest::size`.
const UNROLLED_SIZE: i64 = 20_000;

/// The outputs, and the taps of each. Pairs are down and across.
#[derive(Clone, Copy)]
pub struct Image {
    pub batches: Size,
    pub sides: [i64; 2],
    pub channels: i64,
    pub taps: [i64; 2],
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub image: Image,
    /// What goes through shared memory. It is the same a stride of taps later in the output before.
    pub term: TermId,
    pub element: Element,
    pub strides: [i64; 2],
    /// Of a workgroup.
    pub channels: i64,
    /// A thread's outputs, one above the other, and the threads above each other.
    pub neighbours: i64,
    pub bands: i64,
}

impl Image {
    /// The reduction's row and column.
    pub fn point(
        &self,
        batch: &Index,
        [y, x]: &[Index; 2],
        channel: &Index,
        taps: &[Index; 2],
    ) -> Vec<Index> {
        let pixel = (batch * self.sides[0] + y) * self.sides[1] + x;
        vec![pixel * self.channels + channel, &taps[0] * self.taps[1] + &taps[1]]
    }

    /// The `indices` at any point, but so many outputs and taps further along an axis, for which it has `room`.
    fn moved(&self, indices: &[&Index], axis: usize, room: [i64; 2], by: [i64; 2]) -> Vec<Index> {
        let Image { batches, mut sides, channels, mut taps } = *self;
        (sides[axis], taps[axis]) = (sides[axis] - room[0], taps[axis] - room[1]);
        let extents = [sides[0], sides[1], taps[0], taps[1], channels].map(Size::from);
        let mut at = Index::loops(&[&extents[..], &[batches]].concat());
        (at[axis], at[2 + axis]) = (&at[axis] + by[0], &at[2 + axis] + by[1]);
        let [y, x, tap_y, tap_x, channel, batch] = at.try_into().expect("there are six");
        let point = self.point(&batch, &[y, x], &channel, &[tap_y, tap_x]);
        indices.iter().map(|index| index.at(&point)).collect()
    }
}

impl Schedule {
    /// If the function is of that kind, and a tile fits.
    pub fn of(cx: Context, f: &Function) -> Option<Schedule> {
        let (nest, [rows, columns]) = (f.main(), domain(f));
        let [(x, tap_x), (y, tap_y)] = slides(f)[..] else { return None };
        let (sides, taps, channels) =
            ([y.extent, x.extent], [tap_y.extent, tap_x.extent], x.weight);
        let image = Image { batches: rows.divided(y.weight * y.extent)?, sides, channels, taps };
        let is_image = [y.weight, tap_y.weight, tap_x.weight] == [channels * x.extent, taps[1], 1];
        (is_image && columns == taps[0] * taps[1] && cx.machine.profile.is_none()).then_some(())?;

        let moves = |indices: &[&Index]| {
            let any = image.moved(indices, 0, [0, 0], [0, 0]);
            any.iter().any(|it| it.uses(|var| matches!(var, Var::Loop(0 | 1))))
        };
        let sliding: Vec<_> = loaded_terms(nest).into_iter().filter(|it| moves(&it.1)).collect();
        let [(term, ref indices)] = sliding[..] else { return None };
        let stride = |axis: usize| {
            (1..taps[axis].min(3)).find(|&stride| {
                let moved = |by| image.moved(indices, axis, [1, stride], by);
                sides[axis] > 1 && moved([1, 0]) == moved([0, stride])
            })
        };
        let (strides, element) = ([stride(0)?, stride(1)?], nest.terms[term].1);
        let line = LINE_BYTES / element.bytes() as i64;
        let own = Size::from(channels).alignment(line);
        // Neighbouring threads must read neighbouring memory.
        (element.is_float()
            && (own == line || (4 * own >= line && strides[1] == 1))
            && own >= 2 * LANES)
            .then_some(())?;
        let neighbours =
            [8, 7, 4].into_iter().min_by_key(|it| div_ceil(sides[0], *it) * (it + 1))?;
        let in_band = own / LANES * ACROSS;
        let bands = (THREADS / in_band).min(div_ceil(sides[0], neighbours));
        let bands = (1 << bands.ilog2()).max(cx.machine.subgroup_size / in_band);
        let schedule = Schedule { image, term, element, strides, channels: own, neighbours, bands };
        let size: usize = f.members.iter().map(|(_, nest)| nest.size()).sum();
        let bytes = schedule.halo().iter().product::<i64>() * own * element.bytes() as i64;
        let is_small = neighbours * LANES * taps[0] * size as i64 <= UNROLLED_SIZE;
        (is_small && bytes <= cx.machine.max_shared_bytes.min(48 << 10)).then_some(schedule)
    }

    /// A workgroup's outputs.
    pub fn tile(&self) -> [i64; 2] {
        [self.bands * self.neighbours, ACROSS]
    }

    /// The pixels that they read.
    pub fn halo(&self) -> [i64; 2] {
        [0, 1].map(|axis| (self.tile()[axis] - 1) * self.strides[axis] + self.image.taps[axis])
    }

    /// Along the batch, down, across and along the channels.
    pub fn groups(&self) -> [Size; 4] {
        let [down, across] = [0, 1].map(|axis| div_ceil(self.image.sides[axis], self.tile()[axis]));
        [
            self.image.batches,
            down.into(),
            across.into(),
            (self.image.channels / self.channels).into(),
        ]
    }

    /// Whether it fills the GPU, and each pixel that it copies is used several times.
    pub fn is_good(&self, cx: Context) -> bool {
        let (Image { sides, taps, .. }, groups) = (self.image, self.groups());
        let copied = self.halo().iter().product::<i64>() * (groups[1] * groups[2]).fixed();
        cx.guess.of(groups.iter().product()) >= 2 * cx.machine.processors
            && sides.iter().chain(&taps).product::<i64>() >= 4 * copied
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([down, across], channels) = (self.tile(), self.channels);
        write!(f, "reduce, {down}x{across}x{channels} windows through shared memory")
    }
}
