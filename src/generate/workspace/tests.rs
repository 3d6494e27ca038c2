use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::graph::size::tests::dimension;

/// Products as tensors have them, and what scratch memory may be.
fn size() -> impl Strategy<Value = Size> {
    (0..9usize, prop::sample::select(&[1i64, 4, 100, 256, 384, 1024][..])).prop_map(
        |(kind, scale)| {
            let (b, s) = (dimension(0), dimension(1));
            let [shorter, halved, joined] =
                [(s.length() - 2).max(0), s.length().ceil_div(2), b + s].map(Size::to_dimension);
            let parts = s.ceil_div(16) * b;
            [1.into(), b, s, b * s, b * s * s, b * shorter, halved * halved, joined, parts][kind]
                * scale
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn tensors_that_are_alive_together_never_overlap(
        tensors in prop::collection::vec((size(), 0..6usize), 1..20)
    ) {
        let bytes: Vec<Size> = tensors.iter().map(|tensor| tensor.0).collect();
        let life = |first: usize| Life { first, last: first + tensors[first].1 };
        let lives: Vec<Life> = (0..tensors.len()).map(life).collect();
        let (offsets, total) = place(&lives, &bytes);
        for shape in [[0, 0], [0, 700], [900, 0], [1, 1], [3, 2], [2, 333], [500, 3], [70, 70]] {
            // A manifest has them from their text.
            let value = |size: Size| {
                Size::parse(&size.text()).unwrap().value_at(&|_, axis| shape[axis]).unwrap()
            };
            let range = |(&at, &size): (&Size, &Size)| value(at)..value(at) + value(size);
            let ranges: Vec<_> = offsets.iter().zip(&bytes).map(range).collect();
            let total = value(total);
            for (tensor, own) in ranges.iter().enumerate() {
                prop_assert!(own.start >= 0 && own.start % ALIGNMENT == 0 && own.end <= total);
                for other in &ranges[tensor + 1..ranges.len().min(lives[tensor].last + 1)] {
                    prop_assert!(own.end.min(other.end) <= own.start.max(other.start), "{shape:?}");
                }
            }
        }
    }
}
