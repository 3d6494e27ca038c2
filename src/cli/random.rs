//! Seeded inputs for a run that is given none.

use std::collections::BTreeMap;

use fastrand::Rng;
use half::{bf16, f16};
use tosac::runtime::manifest::TensorType;
use tosac::runtime::{ElementType, Manifest, Tensor};

use super::Failure;

/// Sizes to try for all dynamic dimensions at once, until the program takes them.
const SIZES: [u64; 9] = [8, 16, 32, 64, 12, 4, 3, 2, 1];

/// Types of inputs that the program takes, with the `chosen` sizes for some dynamic dimensions.
pub fn types(
    manifest: &Manifest,
    chosen: &BTreeMap<(usize, usize), u64>,
) -> Result<Vec<TensorType>, Failure> {
    let attempt = |size: u64| {
        manifest.input_types(|input, axis| chosen.get(&(input, axis)).copied().unwrap_or(size))
    };
    SIZES
        .into_iter()
        .find_map(|size| attempt(size).ok())
        .ok_or(())
        .or_else(|()| attempt(SIZES[0]))
        .map_err(|error| {
            Failure::refused(format_args!(
                "found no sizes for random inputs; give --input or --dim ({error})"
            ))
        })
}

/// `types` are those of the inputs of `manifest`.
pub fn tensors(
    manifest: &Manifest,
    types: &[TensorType],
    seed: u64,
) -> Result<Vec<Tensor>, Failure> {
    // Assertions mostly guard indices, and a table may have a single row.
    let is_guarded = manifest.state.iter().any(|variable| !variable.assertions.is_empty());
    let (mut rng, bound) = (Rng::with_seed(seed), if is_guarded { 1 } else { 8 });
    types.iter().map(|ty| tensor(ty, bound, &mut rng)).collect()
}

fn tensor(ty: &TensorType, bound: u64, rng: &mut Rng) -> Result<Tensor, Failure> {
    let mut data = Vec::new();
    let bytes = ty.bytes().and_then(|bytes| usize::try_from(bytes).ok());
    let Some(bytes) = bytes.filter(|&bytes| data.try_reserve_exact(bytes).is_ok()) else {
        return Err(Failure::refused(format_args!("no host memory for an input of {ty}")));
    };
    while data.len() < bytes {
        data.extend(&bits(ty.element, bound, rng).to_le_bytes()[..ty.element.bytes()]);
    }
    Ok(Tensor::new(ty.element, ty.dimensions().unwrap_or_default(), data)?)
}

fn bits(element: ElementType, bound: u64, rng: &mut Rng) -> u64 {
    let mut float = || rng.f32() * 2.0 - 1.0;
    match element {
        ElementType::F16 => f16::from_f32(float()).to_bits().into(),
        ElementType::Bf16 => bf16::from_f32(float()).to_bits().into(),
        ElementType::F32 => float().to_bits().into(),
        ElementType::F64 => f64::from(float()).to_bits(),
        _ if let Some(format) = element.minifloat() => format.encode(float()).into(),
        ElementType::I1 => rng.bool().into(),
        // Quantized data uses its whole range.
        ElementType::I4 => rng.i64(-8..8) as u64,
        ElementType::I8 | ElementType::Ui8 | ElementType::I16 | ElementType::Ui16 => rng.u64(..),
        // These are mostly indices and loop counts, which must be small to make sense.
        ElementType::I32 | ElementType::I48 | ElementType::I64 => rng.u64(0..bound),
        _ => unreachable!("{element} is missing here"),
    }
}
