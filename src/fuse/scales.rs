//! Places the constant scales of attention's queries and keys.
//!
//! A scale that is applied as a tile loads, as written, is always right. But then the tile is no
//! plain copy, and a widened factor is no longer one for an MMA. So a scale moves where that
//! can neither overflow nor drop a rounding.

use std::ops::RangeInclusive;

use crate::graph::Tensors;
use crate::graph::body::Body;
use crate::graph::nest::{Term, TermId};
use crate::graph::scalar::Element::{self, Bf16, F16, F32};
use crate::graph::scalar::Scalar;
use crate::graph::scalar::ScalarOp::*;
use crate::options::Precision;
use crate::session::Session;

/// One that is far from 1 may be what keeps the factor in range.
const MODERATE: RangeInclusive<f64> = 1.0 / 256.0..=16.0;

/// A query or a key, in f32.
struct Factor {
    /// With its scale worked out from the tensor before that.
    written: TermId,
    /// It is also `plain` times `scale`.
    plain: TermId,
    scale: f64,
}

#[derive(Clone, Copy)]
pub struct Scales {
    /// Whether the factors will be rounded to f16.
    in_half: bool,
    copies_tiles: bool,
}

impl Scales {
    pub fn of(session: &Session) -> Scales {
        let in_half = session.options.precision == Precision::Half;
        Scales { in_half, copies_tiles: session.machine.async_copy }
    }

    /// The query and the key to multiply, and the scale of their product.
    pub fn place(
        self,
        tensors: &Tensors,
        body: &mut Body,
        sides: [TermId; 2],
    ) -> ([TermId; 2], f64) {
        let [query, key] = sides.map(|side| Factor::of(tensors, body, side));
        let scale = query.scale * key.scale;
        let narrow = [query.plain, key.plain].map(|it| body.element(unwidened(body, it)));
        if narrow == [F16; 2] || self.in_half {
            // Their products are far from both ends of f32's range.
            ([query.plain, key.plain], scale)
        } else if narrow == [Bf16; 2] && (1.0 / 256.0..=2.0).contains(&scale.abs()) {
            // The queries take a power of two, so that no product is greater than as written.
            let power = power_of_two_below(scale).min(1.0);
            let scaled = times(body, query.plain, power);
            let rounded = body.convert(scaled, Bf16);
            ([body.convert(rounded, F32), key.plain], scale / power)
        } else if self.copies_tiles && (1.0 / 16.0..=1.0).contains(&key.scale.abs()) {
            // The products are as written, and the queries load only once. Machines that copy keep
            // subnormals, so the least queries lose at most four bits.
            ([times(body, query.written, key.scale), key.plain], 1.0)
        } else {
            ([query.written, key.written], 1.0)
        }
    }
}

impl Factor {
    fn of(tensors: &Tensors, body: &mut Body, factor: TermId) -> Factor {
        let whole = |written| Factor { written, plain: written, scale: 1.0 };
        let Term::Load { tensor, at } = body.term(unwidened(body, factor)).clone() else {
            return whole(factor);
        };
        let Some(nest) = tensors.try_nest(tensor).filter(|nest| nest.is_map()) else {
            return whole(factor);
        };
        let stored = body.copy_term(&nest, nest.root(), &at);
        let Some((value, scale)) = scaled_load(body, stored) else { return whole(factor) };
        let written = body.convert(stored, F32);
        let is_exact =
            scale.abs() == power_of_two_below(scale) && body.element(value) == body.element(stored);
        if MODERATE.contains(&scale.abs()) && (body.element(stored) == F32 || is_exact) {
            Factor { written, plain: body.convert(value, F32), scale }
        } else {
            whole(written)
        }
    }
}

/// The load and the constant of which `term` is the product, perhaps rounded to 16 bits.
fn scaled_load(body: &Body, term: TermId) -> Option<(TermId, f64)> {
    match body.term(term) {
        _ if body.element(term) == Element::F64 => None,
        Term::Apply { op: TruncF, args } => scaled_load(body, args[0]),
        Term::Apply { op: MulF, args } => {
            [[0, 1], [1, 0]].into_iter().find_map(|[value, scale]| {
                let (value, scale) = (unwidened(body, args[value]), body.as_constant(args[scale])?);
                matches!(body.term(value), Term::Load { .. }).then(|| (value, scale.as_float()))
            })
        }
        _ => None,
    }
}

pub fn unwidened(body: &Body, term: TermId) -> TermId {
    match body.term(term) {
        Term::Apply { op: ExtF, args } => unwidened(body, args[0]),
        _ => term,
    }
}

/// The greatest that is at most the magnitude of `scale`.
fn power_of_two_below(scale: f64) -> f64 {
    f64::from_bits(scale.to_bits() & f64::INFINITY.to_bits())
}

fn times(body: &mut Body, value: TermId, scale: f64) -> TermId {
    let scale = body.constant(Scalar::float(F32, scale));
    body.apply(MulF, &[value, scale])
}
