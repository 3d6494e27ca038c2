//! The operations of `arith` and `math` on integers that no target has an instruction for.

use crate::graph::body::Body;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt};

/// Extends an integer with zeros.
fn unsigned(b: &mut Body, x: TermId, to: Element) -> TermId {
    if b.element(x).bits() < to.bits() { b.apply_as(ExtUI, &[x], to) } else { x }
}

/// Adds neighbouring groups of bits, of twice the width each time.
pub fn count_ones(b: &mut Body, x: TermId) -> TermId {
    let (element, mut sums) = (b.element(x), x);
    for width in (0..element.bits().ilog2()).map(|step| 1 << step) {
        let mask = (u64::MAX / ((1 << width) + 1)) as i64;
        let upper = b.apply_number(ShrUI, sums, width);
        let groups = [sums, upper].map(|it| b.apply_number(And, it, mask));
        sums = b.apply(AddI, &groups);
    }
    sums
}

pub fn trailing_zeros(b: &mut Body, x: TermId) -> TermId {
    let masks = [b.apply_number(Xor, x, -1), b.apply_number(SubI, x, 1)];
    let below = b.apply(And, &masks);
    count_ones(b, below)
}

/// It wraps. A negative power is 0, unless it is of 1 or -1.
pub fn power(b: &mut Body, x: TermId, exponent: TermId) -> TermId {
    let element = b.element(x);
    let (mut product, mut square) = (b.number(element, 1), x);
    for bit in 0..element.bits() - 1 {
        let own = b.apply_number(And, exponent, 1 << bit);
        let choices = [b.apply_number(NeI, own, 0), b.apply(MulI, &[square, product]), product];
        (product, square) = (b.apply(Select, &choices), b.apply(MulI, &[square, square]));
    }
    let units = [1, -1].map(|unit| b.apply_number(EqI, x, unit));
    let tests = [b.apply_number(GeI, exponent, 0), b.apply(Or, &units)];
    let choices = [b.apply(Or, &tests), product, b.number(element, 0)];
    b.apply(Select, &choices)
}

/// The low and the high half of a product.
pub fn wide_product(b: &mut Body, x: TermId, y: TermId, is_signed: bool) -> [TermId; 2] {
    let (element, low) = (b.element(x), b.apply(MulI, &[x, y]));
    let bits = i64::from(element.bits());
    if bits < 64 {
        let wide = if bits < 32 { Element::I32 } else { Element::I64 };
        let factors =
            [x, y].map(|it| if is_signed { b.convert(it, wide) } else { unsigned(b, it, wide) });
        let product = b.apply(MulI, &factors);
        let high = b.apply_number(ShrUI, product, bits);
        return [low, b.convert(high, element)];
    }
    let halves =
        |b: &mut Body, it| [b.apply_number(And, it, 0xffff_ffff), b.apply_number(ShrUI, it, 32)];
    let multiply_add = |b: &mut Body, p, q, carry| {
        let product = b.apply(MulI, &[p, q]);
        b.apply(AddI, &[product, carry])
    };
    let ([x0, x1], [y0, y1]) = (halves(b, x), halves(b, y));
    let lowest = b.apply(MulI, &[x0, y0]);
    let [_, carry] = halves(b, lowest);
    let first = multiply_add(b, x1, y0, carry);
    let [middle, upper] = halves(b, first);
    let second = multiply_add(b, x0, y1, middle);
    let [_, carry] = halves(b, second);
    let upper = b.apply(AddI, &[upper, carry]);
    let mut high = multiply_add(b, x1, y1, upper);
    // A negative factor was taken for 2^64 more.
    for (own, other) in [(x, y), (y, x)].into_iter().filter(|_| is_signed) {
        let sign = b.apply_number(ShrSI, own, 63);
        let excess = b.apply(And, &[sign, other]);
        high = b.apply(SubI, &[high, excess]);
    }
    [low, high]
}

/// A sum, and whether it wraps as unsigned.
pub fn carried_sum(b: &mut Body, x: TermId, y: TermId) -> [TermId; 2] {
    let sum = b.apply(AddI, &[x, y]);
    let most = b.apply(MaxUI, &[sum, x]);
    [sum, b.apply(NeI, &[most, sum])]
}
