//! Conditions that the host can decide: comparisons of counters, sizes and a few stored integers.

use super::TensorId;
use super::nest::{Nest, Term, TermId};
use super::scalar::{Element, ElementExt, ScalarOp};
use super::size::Size;

const TERM_LIMIT: usize = 32;
/// The host computes in 128 bits.
const BIT_LIMIT: u32 = 120;
/// No loop makes more than 2^47 rounds.
const ROUND_BITS: u32 = 48;

/// A term's value before it wraps.
#[derive(Clone, Copy)]
struct Known {
    size: Size,
    /// A signed integer this wide holds it, and every step on the way to it.
    bits: u32,
}

/// A size that is not negative exactly where the nest, of one `i1`, is true. `read` gives the value
/// of a tensor of one integer, if the host can have it.
pub fn as_size(nest: &Nest, read: &mut impl FnMut(TensorId) -> Option<Size>) -> Option<Size> {
    let is_simple = nest.is_map() && nest.terms.len() <= TERM_LIMIT;
    let mut values: Vec<Option<Known>> = Vec::new();
    for id in 0..nest.terms.len() * usize::from(is_simple) {
        let is_moderate = |Known { size, bits }: &Known| {
            size.complexity() <= TERM_LIMIT && size.magnitude().1 < 1 << 40 && *bits <= BIT_LIMIT
        };
        let known = value(nest, id, &values, read).zip(bits(nest, id, &values));
        values.push(known.map(|(size, bits)| Known { size, bits }).filter(is_moderate));
    }
    Some(values.pop()??.size)
}

fn bits(nest: &Nest, id: TermId, known: &[Option<Known>]) -> Option<u32> {
    let (term, element) = &nest.terms[id];
    let (op, args) = match term {
        Term::Constant(value) => return Some(65 - value.as_int().unsigned_abs().leading_zeros()),
        Term::Position(_) => return Some(ROUND_BITS),
        Term::Apply { op, args } => (op, args),
        _ => return Some(element.bits()),
    };
    let (a, b) = (known[args[0]]?.bits, known[args[args.len() - 1]]?.bits);
    Some(if *op == ScalarOp::MulI { a + b } else { a.max(b) + 1 })
}

fn value(
    nest: &Nest,
    id: TermId,
    known: &[Option<Known>],
    read: &mut impl FnMut(TensorId) -> Option<Size>,
) -> Option<Size> {
    use ScalarOp::*;
    let (term, element) = &nest.terms[id];
    let is_integer = |id: TermId| matches!(nest.terms[id].1, Element::I32 | Element::I64);
    let (op, args) = match term {
        Term::Constant(value) if *element == Element::I1 => {
            return Some((value.as_int() - 1).into());
        }
        Term::Constant(value) if is_integer(id) => return Some(value.as_int().into()),
        Term::Position(index) => return index.as_size(),
        Term::Load { tensor, .. } if is_integer(id) => return read(*tensor),
        Term::Apply { op, args } => (*op, args),
        _ => return None,
    };
    let (first, last) = (args[0], args[args.len() - 1]);
    let (a, b) = (known[first]?.size, known[last]?.size);
    let (x, y) = (wrapped(nest, first, known[first]?), wrapped(nest, last, known[last]?));
    Some(match (op, is_integer(first)) {
        (AddI, true) => a + b,
        (SubI, true) => a - b,
        (MulI, true) => a * b,
        (ExtSI, true) => x,
        (TruncI, true) if is_integer(id) => a,
        // A test of shapes alone is a size that is 0 or 1.
        (TruncI, true) if *element == Element::I1 => a.modulo(2) - 1,
        (MinSI, true) => x.min(y),
        (MaxSI, true) => x.max(y),
        (GeI, true) => x - y,
        (GtI, true) => x - y - 1,
        (EqI, true) => x.equals(y),
        (NeI, true) => -x.equals(y) - 1,
        (And, false) => a.min(b),
        (Or, false) => a.max(b),
        (Xor, false) if b == 0 => -a - 1,
        _ => return None,
    })
}

/// The value that a term has in its own type.
fn wrapped(nest: &Nest, id: TermId, Known { size, bits }: Known) -> Size {
    use ScalarOp::*;
    match nest.terms[id] {
        (
            Term::Apply { op: AddI | SubI | MulI | TruncI, .. },
            element @ (Element::I32 | Element::I64),
        ) if bits > element.bits() => {
            let [half, whole] =
                [1, 0].map(|less| Size::Fixed((element.bits() - less).into()).exp2());
            (size + half).modulo(whole) - half
        }
        _ => size,
    }
}
