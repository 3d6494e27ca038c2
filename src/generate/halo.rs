//! Sliding windows through shared memory: see `plan/halo.rs`.

use super::kernel::Kernel;
use super::memory::Buffer;
use super::site::Site;
use super::summand::Summand;
use super::tile::reduce::Combine;
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::size::div_ceil;
use crate::plan::function::Function;
use crate::plan::halo::{ACROSS, LANES, Schedule};

/// A workgroup's first output.
struct Corner {
    batch: Index,
    pixel: [Index; 2],
    channel: Index,
}

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let Schedule { image, term, element, strides, channels, neighbours, bands } = *schedule;
    let (id, nest) = f.operations().next().expect("it reduces");
    let (groups, halo) = (schedule.groups(), schedule.halo());
    let threads = bands * ACROSS * channels / LANES;
    let (group, thread) = k.launch(groups.iter().product(), threads);
    let place = group.unflatten(&groups);
    let pixel = [0, 1].map(|axis| &place[1 + axis] * schedule.tile()[axis]);
    let corner = Corner { batch: place[0].clone(), pixel, channel: &place[3] * channels };
    k.define(&[(&corner.batch, "batch")]);

    let tile = k.shared("pixels", element, halo[0] * halo[1] * channels, 1);
    k.comment("The pixels that this workgroup's windows cover, with their padding.");
    copy(k, nest, schedule, &corner, tile, (&thread, threads));
    k.barrier();

    let own = thread.unflatten(&[bands, ACROSS, channels / LANES]);
    let (top, lane) = (&own[0] * neighbours, &own[2] * LANES);
    let (x, has_x) = k.clamp(&corner.pixel[1] + &own[1], image.sides[1].into());
    let rows: Vec<_> = (0..neighbours)
        .map(|i| k.clamp(&corner.pixel[0] + &top + i, image.sides[0].into()))
        .collect();
    let points = |y: &Index, taps: [Index; 2]| {
        let (pixel, first) = ([y.clone(), x.clone()], &corner.channel + &lane);
        (0..LANES)
            .map(|i| image.point(&corner.batch, &pixel, &(&first + i), &taps))
            .collect::<Vec<_>>()
    };
    let summand = Summand::of(nest);
    let start = vec![summand.identity(k); (neighbours * LANES) as usize];
    k.comment("Windows above each other share a column of pixels.");
    let sums = k.fold(image.taps[1], start, |k, tap_x, mut sums| {
        let mut read = |down: i64| {
            let pixel = (&top * strides[0] + down) * halo[1] + &own[1] * strides[1] + &tap_x;
            k.read(tile, &(pixel * channels + &lane), LANES)
        };
        let column: Vec<_> =
            (0..(neighbours - 1) * strides[0] + image.taps[0]).map(&mut read).collect();
        for tap_y in 0..image.taps[0] {
            for (i, ((y, _), sums)) in (0..).zip(rows.iter().zip(sums.chunks_mut(LANES as usize))) {
                let mut site = Site::new(points(y, [tap_y.into(), tap_x.clone()]));
                site.terms.insert(term, column[(i * strides[0] + tap_y) as usize].clone());
                let factors = summand.factors(k, &site);
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let new = summand.add(k, *sum, &factors, lane);
                    *sum = k.update(*sum, new, summand.combiner.name());
                }
            }
        }
        sums
    });
    for ((y, has_y), sums) in rows.iter().zip(sums.chunks(LANES as usize)) {
        let mut site =
            Site::new(points(y, [0.into(), 0.into()]).into_iter().map(|it| it[..1].to_vec()));
        site.members.insert(*id, sums.to_vec());
        f.store(k, &mut site, 1, &[&has_y[..], &has_x].concat());
    }
}

fn copy<'c>(
    k: &mut Kernel<'_, 'c>,
    nest: &Nest,
    schedule: &Schedule,
    corner: &Corner,
    tile: Buffer<'c>,
    (thread, threads): (&Index, i64),
) {
    let (Schedule { image, term, element, strides, channels, .. }, halo) =
        (*schedule, schedule.halo());
    let vector = k.vector_width(element).min(channels);
    let (units, mut held) = (halo[0] * halo[1] * channels / vector, Vec::new());
    for step in 0..div_ceil(units, threads) {
        let (unit, exists) = k.clamp(thread + step * threads, units.into());
        let at = unit.unflatten(&[halo[0], halo[1], channels / vector]);
        // Any window that has the pixel will do. One that none has is never used.
        let [(y, tap_y), (x, tap_x)] = [0, 1].map(|axis| {
            let (first, stride) = (&corner.pixel[axis], strides[axis]);
            let (output, _) = k.clamp(first + at[axis].quotient(stride), image.sides[axis].into());
            let tap = k.index(&(&at[axis] + (first - &output) * stride));
            let tap = k.register(tap, halo[axis].into());
            (output, k.clamp(tap, image.taps[axis].into()).0)
        });
        let (pixel, taps, first) = ([y, x], [tap_y, tap_x], &corner.channel + &at[2] * vector);
        let site = Site::new(
            (0..vector).map(|i| image.point(&corner.batch, &pixel, &(&first + i), &taps)),
        );
        held.push((unit * vector, exists, site.evaluate(k, nest, term)));
    }
    // All loads are under way before the first is waited for.
    for (position, exists, values) in held {
        k.when(&exists, |k| k.write(tile, &position, &values));
    }
}
