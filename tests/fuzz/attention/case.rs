//! The random choices of one attention, and its data.

use fastrand::Rng;
use half::{bf16, f16};
use tosac::runtime::ElementType::{self, *};

use crate::array::Array;
use crate::plan::pick;

pub struct Case {
    /// Each is `[heads, positions, width]`. Several heads of queries may share one of the others.
    pub query: Array,
    pub key: Array,
    pub value: Array,
    /// Of the queries and of the keys.
    pub factor_scales: [f64; 2],
    pub score_scale: f64,
    /// The types in which the factors are scaled and multiplied, the scores are scaled and masked,
    /// and the values are weighed. Each is f32 or the inputs' own.
    pub factors: ElementType,
    pub scores: ElementType,
    pub weights: ElementType,
    pub masks: Vec<Mask>,
    pub zeroes_hidden_rows: bool,
    pub is_dynamic: bool,
    pub arch: &'static str,
}

pub struct Mask {
    /// `[1, queries or 1, keys]`.
    pub shown: Array,
    pub level: f64,
    /// Otherwise it is a `select`.
    pub is_added: bool,
    pub is_constant: bool,
}

/// As an operation of that type rounds.
pub fn rounded(element: ElementType, value: f64) -> f64 {
    match element {
        F16 => f16::from_f32(value as f32).into(),
        Bf16 => bf16::from_f32(value as f32).into(),
        _ => (value as f32).into(),
    }
}

pub fn greatest(element: ElementType) -> f64 {
    match element {
        F16 => f16::MAX.into(),
        Bf16 => bf16::MAX.into(),
        _ => f32::MAX.into(),
    }
}

fn array(element: ElementType, shape: [u64; 3], mut at: impl FnMut(i64, i64) -> f64) -> Array {
    let [_, rows, columns] = shape;
    let values = (0..shape.iter().product::<u64>())
        .map(|i| at((i / columns % rows) as i64, (i % columns) as i64))
        .map(|value| rounded(element, value));
    Array { element, shape: shape.to_vec(), values: values.collect() }
}

impl Case {
    pub fn random(seed: u64) -> Case {
        let rng = &mut Rng::with_seed(seed);
        let element = pick(rng, &[F32, F32, F16, Bf16]);
        let [factors, scores, weights] = [(); 3].map(|()| pick(rng, &[element, F32]));
        let (heads, group) = (rng.u64(1..=2), pick(rng, &[1, 1, 2]));
        let queries = pick(rng, &[1, 2, 4, 17, 33, 70]);
        let keys = pick(rng, &[5, 40, 65, 128, 130, 200]);
        let [depth, width] = [(); 2].map(|()| pick(rng, &[4, 8, 16, 24, 32]));
        let scales = [1.0, 1.0, 1.0, 1.0, 0.25, 0.25, 0.0625, 0.42, -0.35, 1.5, 8.0, 1.0 / 1024.0];
        let factor_scales = [(); 2].map(|()| rounded(factors, pick(rng, &scales)));
        let score_scale = rounded(scores, pick(rng, &scales));

        // Small whole numbers times a power of two, so that most products are exact. With one sign
        // each, all scores of a row are very high or very low.
        let signs = pick(rng, &[[-4..=4, -4..=4], [1..=4, 1..=4], [1..=4, -4..=-1]]);
        let [least, most] = if element == F16 { [-12, 12] } else { [-110, 124] };
        let top = if scores == F16 { 15 } else { 127 };
        let scale = factor_scales[0] * factor_scales[1] * score_scale.abs().max(1.0);
        let reach = pick(rng, &[3, 3, 5, 8, 15, 32, 127, 127]).min(top);
        let both = reach - (8.0 * depth as f64 * scale.abs()).log2().ceil() as i32;
        let both = both.clamp(2 * least, 2 * most);
        let skew = pick(rng, &[both / 2, both / 2, least, most]);
        let first = skew.clamp(least.max(both - most), most.min(both - least));
        let mut factor = |shape, side: usize, exponent| {
            array(element, shape, |_, _| rng.i32(signs[side].clone()) as f64 * 2f64.powi(exponent))
        };
        let query = factor([heads * group, queries, depth], 0, first);
        let key = factor([heads, keys, depth], 1, both - first);

        let tiny = 2f64.powi(if element == F16 { -12 } else { -110 });
        let sizes = [1.0, greatest(element), greatest(element), tiny];
        let (size, low) = (pick(rng, &sizes), pick(rng, &[-1.0, -1.0, 0.5, 1.0]));
        let is_mixed = rng.f64() < 0.25;
        let value = array(element, [heads, keys, width], |key, _| {
            let size = if is_mixed { sizes[key as usize % sizes.len()] } else { size };
            size * (low + (1.0 - low) * rng.f64())
        });

        let masks: Vec<Mask> = (0..pick(rng, &[0, 1, 1, 1, 1, 2]))
            .map(|_| Mask::random(rng, scores, queries, keys))
            .collect();
        Case {
            query,
            key,
            value,
            factor_scales,
            score_scale,
            factors,
            scores,
            weights,
            zeroes_hidden_rows: rng.bool(),
            is_dynamic: masks.is_empty() && group == 1 && rng.bool(),
            masks,
            arch: pick(rng, &["sm_80", "sm_80", "sm_75", "sm_90a"]),
        }
    }

    pub fn depth(&self) -> usize {
        self.query.shape[2] as usize
    }
}

impl Mask {
    fn random(rng: &mut Rng, scores: ElementType, queries: u64, keys: u64) -> Mask {
        let last = pick(rng, &[0, (keys as i64 - queries as i64).max(0)]);
        let (window, hidden_row) = (rng.i64(1..40), rng.i64(0..queries as i64));
        let (kind, whole) = (rng.u32(..6), [1, queries, keys]);
        let truth = |shown: bool| f64::from(u8::from(shown));
        let shown = match kind {
            0..3 => array(I1, whole, |row, key| truth(key - row <= last)),
            3 => array(I1, whole, |row, key| truth((last - window..=last).contains(&(key - row)))),
            4 => array(I1, whole, |row, _| truth(row != hidden_row && rng.bool())),
            _ => array(I1, [1, 1, keys], |_, key| truth(key >= window)),
        };
        let far = if scores == F16 { -3e4 } else { -1e9 };
        let levels = [f64::NEG_INFINITY, -greatest(scores), far, far, -1e4, -30.0];
        let level = rounded(scores, pick(rng, &levels));
        Mask { shown, level, is_added: rng.bool(), is_constant: rng.f64() < 0.75 }
    }

    pub fn shows(&self, row: usize, key: usize) -> bool {
        let [rows, keys] = [1, 2].map(|axis| self.shown.shape[axis] as usize);
        self.shown.values[row % rows * keys + key] != 0.0
    }
}
