//! Transposed convolutions. Each output gathers the inputs that the specification scatters to it.
//!
//! Of a kernel's taps only every `stride`th meets an input, and which depends on the output's *phase*:
//! its position modulo the stride. So the phases are a batch of smaller convolutions.

use itertools::{Itertools, iproduct};

use super::Lowering;
use super::contraction::{Product, Taps, filter_shape, sum_of_products};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::nest::inside;
use crate::graph::size::{Size, div_ceil};

const MOST_PHASES: i64 = 64;

/// Fewer products, with all the gaps, take less time than the launches for unlike phases.
const FEWEST_PRODUCTS: i64 = 1 << 26;

/// Neighbouring phases along one axis that have as many taps each.
#[derive(Clone, Copy)]
struct Phases {
    first: i64,
    count: i64,
    taps: i64,
}

fn phases(kernel: Size, stride: i64, pad: i64) -> Option<Vec<Phases>> {
    let kernel = kernel.as_fixed().filter(|_| stride <= MOST_PHASES)?;
    let taps = |phase: i64| div_ceil((kernel - (phase - pad).rem_euclid(stride)).max(0), stride);
    let runs = (0..stride).dedup_by_with_count(|&a, &b| taps(a) == taps(b));
    let run = |(count, first)| Phases { first, count: count as i64, taps: taps(first) };
    Some(runs.map(run).collect())
}

pub fn convolution(l: &mut Lowering) -> Result<TensorId> {
    let (filter, shape) = (filter_shape(l)?, l.shape(l.inputs[0]));
    let (stride, pad) = (l.ints("stride")?, l.ints("out_pad")?);
    let in_range = stride.iter().all(|size| (1..1 << 24).contains(size))
        && pad.iter().all(|size| size.abs() < 1 << 24);
    l.require(in_range, "its window is out of range")?;
    let length =
        |i: usize| (shape[1 + i] - 1) * stride[i] + pad[2 * i] + pad[2 * i + 1] + filter[1 + i];
    let result = [shape[0], l.extent(length(0))?, l.extent(length(1))?, filter[0]];

    let products = result.iter().chain(&filter[1..]).product::<Size>().typical();
    let pays = |(down, across): &(Vec<Phases>, Vec<Phases>)| {
        stride != [1, 1] && (down.len() * across.len() == 1 || products >= FEWEST_PRODUCTS)
    };
    let [down, across] = [0, 1].map(|i| phases(filter[1 + i], stride[i], pad[2 * i]));
    let Some((down, across)) = down.zip(across).filter(pays) else {
        return sum_of_products(l, &result, &filter[1..], |at, k| {
            let spread = [0, 1].map(|i| &at[1 + i] - pad[2 * i] - &k[i]);
            let spatial = [0, 1].map(|i| spread[i].quotient(stride[i]));
            let mut when = inside(&spatial, &shape[1..3]);
            when.extend([0, 1].map(|i| spread[i].remainder(stride[i]) * -1));
            let input = [&at[..1], &spatial, &k[2..]].concat();
            Taps { input, when, weight: [&at[3..], k].concat() }
        });
    };

    let (product, mut parts) = (Product::of(l, &result)?, Vec::new());
    let steps = [0, 1].map(|i| result[1 + i].ceil_div(stride[i]));
    for own @ [y, x] in iproduct!(down, across).map(<[Phases; 2]>::from) {
        if y.taps * x.taps == 0 {
            continue;
        }
        let loops = [result[0], steps[0], y.count.into(), steps[1], x.count.into(), result[3]];
        let sums =
            product.sums(l, &loops, &[y.taps.into(), x.taps.into(), filter[3]], |at, k| {
                let [(row, tap_y), (column, tap_x)] = [0, 1].map(|i| {
                    let (start, stride) = (own[i].first - pad[2 * i], stride[i]);
                    let phase = &at[2 + 2 * i] + start.rem_euclid(stride);
                    let last = &at[1 + 2 * i] + phase.quotient(stride) + start.div_euclid(stride);
                    (last - &k[i], phase.remainder(stride) + &k[i] * stride)
                });
                let input = vec![at[0].clone(), row, column, k[2].clone()];
                let when = inside(&input[1..3], &shape[1..3]);
                Taps { input, when, weight: vec![at[5].clone(), tap_y, tap_x, k[2].clone()] }
            })?;
        parts.push((own, sums));
    }
    product.result(l, &result, |l, b, at| {
        let nothing = b.number(product.wide, 0);
        parts.iter().fold(nothing, |rest, (own, sums)| {
            let [y, x] = [0, 1].map(|i| at[1 + i].quotient(stride[i]));
            let phases: [Index; 2] = [0, 1].map(|i| at[1 + i].remainder(stride[i]) - own[i].first);
            let when = inside(&phases, &own.map(|it| it.count.into()));
            let [down, across] = phases;
            let sum = l.load(b, *sums, &[at[0].clone(), y, down, x, across, at[3].clone()]);
            b.choose(when, sum, rest)
        })
    })
}
