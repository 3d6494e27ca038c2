//! Every predicate of `arith.cmpi` and `arith.cmpf`, from the few that bodies have.

use super::body::Body;
use super::nest::TermId;
use super::scalar::ScalarOp::*;
use super::scalar::{Element, ElementExt};

impl Body {
    pub fn compare(&mut self, predicate: i64, x: TermId, y: TermId) -> TermId {
        let compare = if self.element(x).is_float() { compare_floats } else { compare_ints };
        compare(self, predicate, x, y)
    }
}

/// The predicates are eq, ne, then lt, le, gt and ge signed, then the same unsigned.
fn compare_ints(b: &mut Body, predicate: i64, x: TermId, y: TermId) -> TermId {
    if predicate >= 6 {
        // Flipping the sign bit turns the unsigned order into the signed one.
        let [x, y] =
            [x, y].map(|value| b.apply_number(Xor, value, -1 << (b.element(x).bits() - 1)));
        return compare_ints(b, predicate - 4, x, y);
    }
    let op = [EqI, NeI, GtI, GeI, GtI, GeI][predicate as usize];
    b.apply(op, &if matches!(predicate, 2 | 3) { [y, x] } else { [x, y] })
}

/// The predicates are false; eq, gt, ge, lt, le and ne, ordered; ord; the same unordered; uno; true.
fn compare_floats(b: &mut Body, predicate: i64, x: TermId, y: TermId) -> TermId {
    match predicate {
        0 => b.number(Element::I1, 0),
        1..=3 => b.apply([EqF, GtF, GeF][predicate as usize - 1], &[x, y]),
        4 | 5 => compare_floats(b, predicate - 2, y, x),
        6 | 7 => {
            let op = if predicate == 6 { GtF } else { GeF };
            let sides = [[x, y], [y, x]].map(|pair| b.apply(op, &pair));
            b.apply(Or, &sides)
        }
        13 => b.apply(NeF, &[x, y]),
        // Each of the others is the opposite of an ordered one.
        _ => {
            let opposite = [6, 5, 4, 3, 2, 1, 7, 0][predicate as usize - 8];
            let opposite = compare_floats(b, opposite, x, y);
            b.apply_number(Xor, opposite, -1)
        }
    }
}
