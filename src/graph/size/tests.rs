use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The values that two dimensions take.
pub const SHAPES: [[i64; 2]; 7] = [[1, 1], [1, 4], [2, 1], [3, 3], [4, 7], [9, 2], [16, 5]];

pub fn dimension(axis: usize) -> Size {
    Factor::Dimension(0, axis).into()
}

pub fn value(size: Size, shape: [i64; 2]) -> i64 {
    let leaf = |factor| match factor {
        Factor::Dimension(_, axis) => Some(Size::Fixed(shape[axis])),
        _ => None,
    };
    size.substitute(&leaf).fixed()
}

/// A size, with its value for each of the shapes worked out by plain integer arithmetic.
fn expression() -> impl Strategy<Value = (Size, [i64; 7])> {
    let leaf = prop_oneof![
        (0..2usize).prop_map(|axis| (dimension(axis), SHAPES.map(|shape| shape[axis]))),
        (-4..9i64).prop_map(|number| (Size::Fixed(number), [number; 7])),
    ];
    leaf.prop_recursive(4, 12, 2, |inner| {
        (inner.clone(), inner, 0..9).prop_map(|((a, xs), (b, ys), kind)| {
            let each = |f: fn(i64, i64) -> i64| std::array::from_fn(|i| f(xs[i], ys[i]));
            let by = b.max(1).extent();
            match kind {
                0 => (a + b, each(|x, y| x + y)),
                1 => (a - b, each(|x, y| x - y)),
                2 => (a * b, each(|x, y| x * y)),
                3 => (a.min(b), each(i64::min)),
                4 => (a.max(b), each(i64::max)),
                5 => (a.floor_div(by), each(|x, y| x.div_euclid(y.max(1)))),
                6 => (a.modulo(by), each(|x, y| x.rem_euclid(y.max(1)))),
                7 => (a.equals(b).truth(), each(|x, y| (x == y).into())),
                _ => (by, each(|_, y| y.max(1))),
            }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn simplifying_and_printing_keep_values((size, values) in expression()) {
        for size in [size, size.plain(), Size::parse(&size.to_string()).unwrap()] {
            prop_assert_eq!(SHAPES.map(|shape| value(size, shape)), values);
        }
    }

    #[test]
    fn a_proof_holds_for_every_shape((a, xs) in expression(), (b, ys) in expression()) {
        prop_assert!(a.rounded_up().is_at_least(a));
 prop_assert!(!(a.is_at_least(b) || a.covers(b)) || xs.iter().zip(ys).all(|(x, y)| *x >= y));
    }
}

/// Like `expression`, of lengths, for shapes with and without a 0.
fn of_lengths() -> impl Strategy<Value = (Size, [i64; 8])> {
    let leaf = prop_oneof![
        (0..2usize).prop_map(|axis| (dimension(axis).length(), WITH_EMPTY.map(|it| it[axis]))),
        (-3..5i64).prop_map(|number| (Size::Fixed(number), [number; 8])),
    ];
    leaf.prop_recursive(4, 12, 2, |inner| {
        (inner.clone(), inner, 0..8).prop_map(|((a, xs), (b, ys), kind)| {
            let each = |f: fn(i64, i64) -> i64| std::array::from_fn(|i| f(xs[i], ys[i]));
            match kind {
                0 => (a + b, each(|x, y| x + y)),
                1 => (a - b, each(|x, y| x - y)),
                2 => (a * b, each(|x, y| x * y)),
                3 => (a.min(b), each(i64::min)),
                4 => (a.max(b), each(i64::max)),
                5 => (a.floor_div(2), each(|x, _| x.div_euclid(2))),
                _ => (a.max(0).to_dimension().length(), each(|x, _| x.max(0))),
            }
        })
    })
}

const WITH_EMPTY: [[i64; 2]; 8] = [[0, 0], [0, 1], [1, 0], [0, 6], [5, 0], [1, 1], [2, 7], [9, 3]];

fn values_with_empty(size: Size) -> [i64; 8] {
    let read = Size::parse(&size.text()).unwrap();
    WITH_EMPTY.map(|shape| read.value_at(&|_, axis| shape[axis]).unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn lengths_keep_their_values_where_a_dimension_is_0((size, values) in of_lengths()) {
        prop_assert_eq!(values_with_empty(size), values);
        let dimension = size.max(0).to_dimension();
        prop_assert_eq!(values_with_empty(dimension), values.map(|value| value.max(0)));
        for witness in dimension.witnesses() {
            let mut pairs = values_with_empty(witness.into()).into_iter().zip(values);
            prop_assert!(pairs.all(|(own, whole)| own > 0 || whole <= 0));
        }
    }

    #[test]
    fn a_proof_about_lengths_holds_where_a_dimension_is_0(
        (a, xs) in of_lengths(), (b, ys) in of_lengths()
    ) {
        prop_assert!(!a.is_at_least(b) || xs.iter().zip(ys).all(|(x, y)| *x >= y));
        let [a, b] = [a, b].map(|size| size.max(0).to_dimension());
        prop_assert!(!a.holds(b) || xs.iter().zip(ys).all(|(x, y)| *x.max(&0) >= y));
        prop_assert!(!a.vanishes_with(b) || xs.iter().zip(ys).all(|(x, y)| *x <= 0 || y > 0));
    }
}

#[test]
fn two_ways_to_halve_a_height_agree() {
    let height = dimension(1);
    let padded = (((height + 2).extent() - 3).floor_div(2) + 1).extent();
    assert_eq!(padded, ((height - 1).floor_div(2) + 1).extent());
    assert!(((padded - 1) * 2).is_at_most(height - 1));
    assert_eq!(padded.ceil_div(2).extent(), height.ceil_div(4).extent());
}
