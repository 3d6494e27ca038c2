//! Index arithmetic: sums of variables and their quotients and remainders by constants.
//!
//! Every variable knows its range, so most divisions that reshapes introduce cancel. Simplifying
//! is always exact but not complete: two unequal `Index`es may still have equal values.

use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

/// What a variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Var {
    /// A loop of a nest: first the result's dimensions, then the reduced ones.
    Loop(usize),
    /// An integer that the nest's body computes, as in a gather.
    Term(usize),
    /// A value inside a kernel, such as the thread's number.
    Register(usize),
}

/// Quotients round down and remainders are never negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// A variable in `0..extent`.
    Var(Var, i64),
    Quotient(Rc<Index>, i64),
    Remainder(Rc<Index>, i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index {
    /// Sorted, with no repeated atom and no zero coefficient.
    terms: Vec<(Atom, i64)>,
    offset: i64,
}

impl Atom {
    fn bounds(&self) -> (i64, i64) {
        match self {
            Atom::Var(_, extent) | Atom::Remainder(_, extent) => (0, extent - 1),
            Atom::Quotient(of, by) => {
                let (low, high) = of.bounds();
                (low.div_euclid(*by), high.div_euclid(*by))
            }
        }
    }
}

impl Index {
    pub fn var(var: Var, extent: i64) -> Index {
        if extent <= 1 { Index::from(0) } else { Index::from(Atom::Var(var, extent)) }
    }

    /// The loop variables of a nest with these extents.
    pub fn loops(extents: &[i64]) -> Vec<Index> {
        extents.iter().enumerate().map(|(i, &extent)| Index::var(Var::Loop(i), extent)).collect()
    }

    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub fn offset(&self) -> i64 {
        self.offset
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.offset)
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match self.terms.as_slice() {
            [(atom, 1)] if self.offset == 0 => Some(atom),
            _ => None,
        }
    }

    /// The least and the greatest value, or a range around them.
    pub fn bounds(&self) -> (i64, i64) {
        self.terms.iter().fold((self.offset, self.offset), |(low, high), (atom, scale)| {
            let (a, b) = atom.bounds();
            let (a, b) = (a.saturating_mul(*scale), b.saturating_mul(*scale));
            (low.saturating_add(a.min(b)), high.saturating_add(a.max(b)))
        })
    }

    pub fn is_multiple_of(&self, n: i64) -> bool {
        self.offset % n == 0 && self.terms.iter().all(|(_, scale)| scale % n == 0)
    }

    /// How many atoms it takes to write this down.
    pub fn size(&self) -> usize {
        let size = |atom: &Atom| match atom {
            Atom::Var(..) => 1,
            Atom::Quotient(of, _) | Atom::Remainder(of, _) => 1 + of.size(),
        };
        self.terms.iter().map(|(atom, _)| size(atom)).sum()
    }

    pub fn for_each_var(&self, visit: &mut impl FnMut(Var)) {
        for (atom, _) in &self.terms {
            match atom {
                Atom::Var(var, _) => visit(*var),
                Atom::Quotient(of, _) | Atom::Remainder(of, _) => of.for_each_var(visit),
            }
        }
    }

    pub fn uses(&self, wanted: impl Fn(Var) -> bool) -> bool {
        let mut found = false;
        self.for_each_var(&mut |var| found |= wanted(var));
        found
    }

    /// Whether the value depends on tensor data and not only on position.
    pub fn is_computed(&self) -> bool {
        self.uses(|var| matches!(var, Var::Term(_)))
    }

    pub fn substitute(&self, value: &mut impl FnMut(Var, i64) -> Index) -> Index {
        let mut sum = Index::from(self.offset);
        for (atom, scale) in &self.terms {
            let part = match atom {
                Atom::Var(var, extent) => value(*var, *extent),
                Atom::Quotient(of, by) => of.substitute(value).quotient(*by),
                Atom::Remainder(of, by) => of.substitute(value).remainder(*by),
            };
            sum.add_scaled(&part, *scale);
        }
        sum.recombined()
    }

    /// This index with its loop variables set to `point`.
    pub fn at(&self, point: &[Index]) -> Index {
        self.substitute(&mut |var, extent| match var {
            Var::Loop(i) => point[i].clone(),
            _ => Index::var(var, extent),
        })
    }

    /// How far the first step of a loop moves the value. It guides choices of speed only.
    pub fn stride(&self, axis: usize) -> i64 {
        let value = |step: i64| {
            self.substitute(&mut |var, _| {
                Index::from(if var == Var::Loop(axis) { step } else { 0 })
            })
            .offset
        };
        value(1) - value(0)
    }

    pub fn quotient(&self, by: i64) -> Index {
        let (whole, rest) = self.split(by);
        let (low, high) = rest.bounds();
        if low.div_euclid(by) == high.div_euclid(by) {
            return whole + low.div_euclid(by);
        }
        if let Some((factor, coarse, _)) = rest.coarse_part(by) {
            return whole + coarse.quotient(by / factor);
        }
        whole
            + match rest.as_atom() {
                Some(Atom::Quotient(of, first)) => of.quotient(first * by),
                Some(Atom::Remainder(of, size)) if size % by == 0 => {
                    of.quotient(by).remainder(size / by)
                }
                _ => Index::from(Atom::Quotient(Rc::new(rest), by)),
            }
    }

    pub fn remainder(&self, by: i64) -> Index {
        let (_, rest) = self.split(by);
        let (low, high) = rest.bounds();
        if low.div_euclid(by) == high.div_euclid(by) {
            return rest - low.div_euclid(by) * by;
        }
        if let Some((factor, coarse, fine)) = rest.coarse_part(by) {
            return coarse.remainder(by / factor) * factor + fine;
        }
        match rest.as_atom() {
            Some(Atom::Remainder(of, size)) if size % by == 0 => of.remainder(by),
            _ => Index::from(Atom::Remainder(Rc::new(rest), by)),
        }
    }

    /// The row-major position of `point` in `shape`.
    pub fn flatten(point: &[Index], shape: &[i64]) -> Index {
        let mut sum = Index::from(0);
        for (index, stride) in point.iter().zip(strides(shape)) {
            sum.add_scaled(index, stride);
        }
        sum.recombined()
    }

    /// The point of `shape` at this row-major position.
    pub fn unflatten(&self, shape: &[i64]) -> Vec<Index> {
        let outermost = shape.iter().position(|&extent| extent > 1).unwrap_or(shape.len());
        let mut point = vec![Index::from(0); shape.len()];
        let mut rest = self.clone();
        for axis in (outermost..shape.len()).rev() {
            point[axis] =
                if axis == outermost { rest.clone() } else { rest.remainder(shape[axis]) };
            rest = rest.quotient(shape[axis]);
        }
        point
    }

    /// `(whole, rest)` with `self == whole * by + rest` and no multiple of `by` left in `rest`.
    fn split(&self, by: i64) -> (Index, Index) {
        let mut whole = Index::from(self.offset.div_euclid(by));
        let mut rest = Index::from(self.offset.rem_euclid(by));
        for (atom, scale) in &self.terms {
            if scale % by == 0 {
                whole.terms.push((atom.clone(), scale / by));
            } else {
                rest.terms.push((atom.clone(), *scale));
            }
        }
        (whole, rest)
    }

    /// Finds a factor of `by` with `self == coarse * factor + fine` and `fine` in `0..factor`.
    /// This is what shows that the lanes of a vector fall into one row.
    fn coarse_part(&self, by: i64) -> Option<(i64, Index, Index)> {
        let mut scales: Vec<i64> = self.terms.iter().map(|(_, scale)| scale.abs()).collect();
        scales.sort_unstable_by(|a, b| b.cmp(a));
        let mut factor = by;
        for scale in scales {
            factor = gcd(factor, scale);
            if factor == 1 {
                break;
            }
            let (coarse, fine) = self.split(factor);
            let (low, high) = fine.bounds();
            if low >= 0 && high < factor {
                return Some((factor, coarse, fine));
            }
        }
        None
    }

    fn add_scaled(&mut self, other: &Index, scale: i64) {
        self.offset += other.offset * scale;
        for (atom, inner) in &other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(atom)) {
                Ok(at) => self.terms[at].1 += inner * scale,
                Err(at) => self.terms.insert(at, (atom.clone(), inner * scale)),
            }
        }
        self.terms.retain(|(_, scale)| *scale != 0);
    }

    /// Turns `(x / n) * n + x % n` back into `x`.
    fn recombined(mut self) -> Index {
        loop {
            let pair = self.terms.iter().find_map(|(atom, scale)| {
                let Atom::Remainder(of, by) = atom else { return None };
                let quotient = of.quotient(*by);
                let [(high, inner)] = quotient.terms.as_slice() else { return None };
                let present = self.terms.iter().any(|t| t.0 == *high && t.1 == inner * by * scale);
                present.then(|| (atom.clone(), of.clone(), quotient.clone(), *by, *scale))
            });
            let Some((remainder, of, quotient, by, scale)) = pair else { return self };
            self.add_scaled(&Index::from(remainder), -scale);
            self.add_scaled(&quotient, -scale * by);
            self.add_scaled(&of, scale);
        }
    }
}

/// The row-major strides of `shape`, in elements.
pub fn strides(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// `map` with its loop variables set to `point`.
pub fn compose(map: &[Index], point: &[Index]) -> Vec<Index> {
    map.iter().map(|index| index.at(point)).collect()
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

pub fn div_ceil(a: i64, b: i64) -> i64 {
    (a + b - 1) / b
}

impl From<i64> for Index {
    fn from(offset: i64) -> Index {
        Index { terms: Vec::new(), offset }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Index {
        Index { terms: vec![(atom, 1)], offset: 0 }
    }
}

impl From<&Index> for Index {
    fn from(index: &Index) -> Index {
        index.clone()
    }
}

macro_rules! arithmetic {
    ($left:ty) => {
        impl<T: Into<Index>> Add<T> for $left {
            type Output = Index;
            fn add(self, other: T) -> Index {
                Index::from(self).plus(&other.into(), 1)
            }
        }

        impl<T: Into<Index>> Sub<T> for $left {
            type Output = Index;
            fn sub(self, other: T) -> Index {
                Index::from(self).plus(&other.into(), -1)
            }
        }

        impl Mul<i64> for $left {
            type Output = Index;
            fn mul(self, scale: i64) -> Index {
                let mut product = Index::from(0);
                product.add_scaled(&self, scale);
                product
            }
        }
    };
}

arithmetic!(Index);
arithmetic!(&Index);

impl Index {
    fn plus(mut self, other: &Index, scale: i64) -> Index {
        self.add_scaled(other, scale);
        if other.terms.is_empty() { self } else { self.recombined() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const EXTENTS: [i64; 3] = [4, 6, 5];

    /// An index, with its value at every point worked out by plain integer arithmetic.
    fn expression() -> impl Strategy<Value = (Index, Vec<i64>)> {
        let points = || 0..EXTENTS.iter().product::<i64>();
        let leaf = (0..3usize).prop_map(move |axis| {
            let values = points().map(|p| p / strides(&EXTENTS)[axis] % EXTENTS[axis]);
            (Index::loops(&EXTENTS)[axis].clone(), values.collect::<Vec<i64>>())
        });
        leaf.prop_recursive(6, 40, 2, |inner| {
            (inner.clone(), inner, 0..5, 1..13i64, -9..10i64).prop_map(|(a, b, kind, n, c)| {
                let both = a.1.iter().zip(&b.1);
                match kind {
                    0 => (a.0 * n + b.0, both.map(|(x, y)| x * n + y).collect()),
                    1 => (a.0 - b.0 + c, both.map(|(x, y)| x - y + c).collect()),
                    2 => (a.0.quotient(n), a.1.iter().map(|x| x.div_euclid(n)).collect()),
                    3 => (a.0.remainder(n), a.1.iter().map(|x| x.rem_euclid(n)).collect()),
                    _ => (a.0.quotient(n) * n + a.0.remainder(n), a.1),
                }
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn simplifying_keeps_values_and_bounds_hold((index, values) in expression()) {
            let (low, high) = index.bounds();
            for (position, value) in values.into_iter().enumerate() {
                let point = Index::from(position as i64).unflatten(&EXTENTS);
                prop_assert_eq!(index.at(&point).as_constant(), Some(value));
                prop_assert!((low..=high).contains(&value));
            }
        }
    }

    #[test]
    fn reshapes_cancel() {
        let flat = Index::flatten(&Index::loops(&[6, 35]), &[6, 35]);
        for shape in [&[2, 3, 5, 7][..], &[7, 30], &[5, 1, 7, 2, 3], &[210]] {
            assert_eq!(Index::flatten(&flat.unflatten(shape), shape), flat, "{shape:?}");
        }
    }

    #[test]
    fn lanes_of_a_vector_share_their_row() {
        let vector = Index::var(Var::Register(0), 1000) * 4;
        let (first, last) = (vector.unflatten(&[100, 40]), (vector + 3).unflatten(&[100, 40]));
        assert_eq!(first[0], last[0]);
        assert_eq!(&first[1] + 3, last[1]);
    }
}
