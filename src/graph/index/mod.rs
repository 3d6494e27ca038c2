//! Index arithmetic: sums of variables and their quotients and remainders by sizes.
//!
//! Every variable knows its range, so most divisions that reshapes introduce cancel. Simplifying
//! is always exact but not complete: two unequal `Index`es may still have equal values.

use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

use super::size::{Size, Witnesses};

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
    Var(Var, Size),
    Quotient(Rc<Index>, Size),
    Remainder(Rc<Index>, Size),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index {
    /// Sorted, with no repeated atom and no zero coefficient.
    terms: Vec<(Atom, Size)>,
    offset: Size,
}

impl Atom {
    fn bounds(&self) -> (Size, Size) {
        match self {
            Atom::Var(_, extent) | Atom::Remainder(_, extent) => (0.into(), *extent - 1),
            Atom::Quotient(of, by) => {
                let (low, high) = of.bounds();
                (low.floor_div(by), high.floor_div(by))
            }
        }
    }
}

impl Index {
    pub fn var(var: Var, extent: Size) -> Index {
        let is_single = extent.as_fixed().is_some_and(|extent| extent <= 1);
        if is_single { Index::from(0) } else { Index::from(Atom::Var(var, extent)) }
    }

    /// The loop variables of a nest with these extents.
    pub fn loops(extents: &[Size]) -> Vec<Index> {
        extents.iter().enumerate().map(|(i, &extent)| Index::var(Var::Loop(i), extent)).collect()
    }

    pub fn terms(&self) -> &[(Atom, Size)] {
        &self.terms
    }

    pub fn offset(&self) -> Size {
        self.offset
    }

    /// The value, if it is the same everywhere.
    pub fn as_size(&self) -> Option<Size> {
        self.terms.is_empty().then_some(self.offset)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.as_size()?.as_fixed()
    }

    /// The value as one product, if it is the same everywhere and positive unless a tensor is empty.
    pub fn as_divisor(&self) -> Option<Size> {
        let is_positive = |size: &Size| size.is_at_least(0) && size.unless_empty().is_at_least(1);
        self.as_size().filter(is_positive).map(Size::to_dimension)
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match self.terms.as_slice() {
            [(atom, Size::Fixed(1))] if self.offset == 0 => Some(atom),
            _ => None,
        }
    }

    /// For a test that only compares a loop with a number: the loop, and where the answer changes.
    pub fn as_cut(&self) -> Option<(usize, i64)> {
        match (self.terms.as_slice(), self.offset.as_fixed()?) {
            ([(Atom::Var(Var::Loop(axis), _), Size::Fixed(1))], offset) => Some((*axis, -offset)),
            ([(Atom::Var(Var::Loop(axis), _), Size::Fixed(-1))], offset) => {
                Some((*axis, offset + 1))
            }
            _ => None,
        }
    }

    /// The least and the greatest value, or a range around them.
    pub fn bounds(&self) -> (Size, Size) {
        self.terms.iter().fold((self.offset, self.offset), |(low, high), (atom, scale)| {
            let (a, b) = atom.bounds();
            let (a, b) = (a * scale, b * scale);
            match () {
                () if scale.is_at_least(0) => (low + a, high + b),
                () if scale.is_at_most(0) => (low + b, high + a),
                () => (low + a.min(b), high + a.max(b)),
            }
        })
    }

    pub fn is_never_negative(&self) -> bool {
        self.bounds().0.is_at_least(0)
    }

    pub fn is_always_negative(&self) -> bool {
        self.bounds().1.is_at_most(-1)
    }

    /// Whether it is seen to be in `0..extent`.
    pub fn is_within(&self, extent: Size) -> bool {
        let (low, high) = self.bounds();
        low.is_at_least(0) && high.is_at_most(extent - 1)
    }

    pub fn is_multiple_of(&self, n: i64) -> bool {
        let scales = self.terms.iter().map(|(_, scale)| scale);
        scales.chain([&self.offset]).all(|scale| scale.divided(n).is_some())
    }

    /// Its coefficients, divisors and offsets, and the extents of its variables.
    pub fn sizes(&self) -> Vec<Size> {
        let mut found = vec![self.offset];
        for (atom, scale) in &self.terms {
            let (Atom::Var(_, size) | Atom::Quotient(_, size) | Atom::Remainder(_, size)) = atom;
            found.extend([*scale, *size]);
            if let Atom::Quotient(of, _) | Atom::Remainder(of, _) = atom {
                found.extend(of.sizes());
            }
        }
        found
    }

    /// The factors that are not 0 wherever it has a value.
    pub fn witnesses(&self) -> Witnesses {
        self.sizes().into_iter().flat_map(Size::witnesses).collect()
    }

    /// A dimension that may be 0, spelled to compare with this index.
    pub fn beside(&self, extent: Size) -> Size {
        if extent.is_fixed() { extent } else { extent.length().given(&self.witnesses()) }
    }

    /// Whether its coefficients, divisors and offsets are all fixed, as MLIR's affine maps need.
    pub fn is_affine(&self) -> bool {
        let is_affine = |(atom, scale): &(Atom, Size)| match atom {
            Atom::Var(..) => scale.is_fixed(),
            Atom::Quotient(of, by) | Atom::Remainder(of, by) => {
                scale.is_fixed() && by.is_fixed() && of.is_affine()
            }
        };
        self.offset.is_fixed() && self.terms.iter().all(is_affine)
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

    pub fn substitute(&self, value: &mut impl FnMut(Var, Size) -> Index) -> Index {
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
        self.distance(axis, 1)
    }

    /// Likewise the first steps that move it at all, as those over weights that share a word do.
    pub fn pace(&self, axis: usize) -> i64 {
        let steps = [1, 2, 4, 8].into_iter().take(if self.is_flat() { 1 } else { 4 });
        steps.map(|it| self.distance(axis, it)).find(|&it| it != 0).unwrap_or(0)
    }

    fn is_flat(&self) -> bool {
        self.terms.iter().all(|(atom, _)| matches!(atom, Atom::Var(..)))
    }

    fn distance(&self, axis: usize, steps: i64) -> i64 {
        let value = |step: i64| {
            self.substitute(&mut |var, _| {
                Index::from(if var == Var::Loop(axis) { step } else { 0 })
            })
            .offset
        };
        value(steps).typical() - value(0).typical()
    }

    /// `by` must be positive, unless this is an index of no element.
    pub fn quotient(&self, by: impl Into<Size>) -> Index {
        let by = by.into();
        if by == 0 {
            return by.into();
        }
        let (whole, rest) = self.split(by);
        let (low, high) = rest.bounds();
        if low.floor_div(by) == high.floor_div(by) {
            return whole + low.floor_div(by);
        }
        if let Some((factor, coarse, _)) = rest.coarse_part(by) {
            return whole + coarse.quotient(by.floor_div(factor));
        }
        whole
            + match rest.as_atom() {
                Some(Atom::Quotient(of, first)) => of.quotient(*first * by),
                Some(Atom::Remainder(of, size)) if let Some(times) = size.divided(by) => {
                    of.quotient(by).remainder(times)
                }
                _ => Index::from(Atom::Quotient(Rc::new(rest), by)),
            }
    }

    /// Likewise.
    pub fn remainder(&self, by: impl Into<Size>) -> Index {
        let by = by.into();
        if by == 0 {
            return by.into();
        }
        let (_, rest) = self.split(by);
        let (low, high) = rest.bounds();
        if low.floor_div(by) == high.floor_div(by) {
            return rest - low.floor_div(by) * by;
        }
        if let Some((factor, coarse, fine)) = rest.coarse_part(by) {
            return coarse.remainder(by.floor_div(factor)) * factor + fine;
        }
        match rest.as_atom() {
            Some(Atom::Remainder(of, size)) if size.is_multiple_of(by) => of.remainder(by),
            _ => Index::from(Atom::Remainder(Rc::new(rest), by)),
        }
    }

    /// This plus so many times `by` that it is never negative, and how many that is.
    pub fn lifted(&self, by: Size) -> (Index, Size) {
        let times = -self.bounds().0.floor_div(by).min(0);
        (self + times * by, times)
    }

    /// The row-major position of `point` in `shape`.
    pub fn flatten(point: &[Index], shape: &[Size]) -> Index {
        let mut sum = Index::from(0);
        for (index, stride) in point.iter().zip(strides(shape)) {
            sum.add_scaled(index, stride);
        }
        sum.recombined()
    }

    /// The point of `shape` at this row-major position.
    pub fn unflatten(&self, shape: &[impl Into<Size> + Copy]) -> Vec<Index> {
        let outermost = shape.iter().position(|&extent| extent.into() != 1).unwrap_or(shape.len());
        let mut point = vec![Index::from(0); shape.len()];
        let mut rest = self.clone();
        for axis in (outermost + 1..shape.len()).rev() {
            (point[axis], rest) = (rest.remainder(shape[axis]), rest.quotient(shape[axis]));
        }
        point.get_mut(outermost).into_iter().for_each(|first| *first = rest.clone());
        point
    }

    /// `(whole, rest)` with `self == whole * by + rest` and no multiple of `by` left in `rest`.
    fn split(&self, by: Size) -> (Index, Index) {
        let (whole, rest) = self.offset.split(by);
        let (mut whole, mut rest) = (Index::from(whole), Index::from(rest));
        for (atom, scale) in &self.terms {
            match scale.divided(by) {
                Some(times) => whole.terms.push((atom.clone(), times)),
                None => rest.terms.push((atom.clone(), *scale)),
            }
        }
        (whole, rest)
    }

    /// Finds a factor of `by` with `self == coarse * factor + fine` and `fine` in `0..factor`.
    /// This is what shows that the lanes of a vector fall into one row.
    fn coarse_part(&self, by: Size) -> Option<(Size, Index, Index)> {
        let mut scales: Vec<Size> = self.terms.iter().map(|(_, scale)| *scale).collect();
        scales.sort_by_key(|scale| std::cmp::Reverse(scale.magnitude()));
        let mut factor = by;
        for scale in scales {
            factor = factor.gcd(scale);
            if factor == 1 {
                break;
            }
            let (coarse, fine) = self.split(factor);
            if fine.is_within(factor) {
                return Some((factor, coarse, fine));
            }
        }
        None
    }

    fn add_scaled(&mut self, other: &Index, scale: Size) {
        self.offset = self.offset + other.offset * scale;
        for (atom, inner) in &other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(atom)) {
                Ok(at) => self.terms[at].1 = self.terms[at].1 + scale * inner,
                Err(at) => self.terms.insert(at, (atom.clone(), scale * inner)),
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
                let present = self.terms.iter().any(|t| t.0 == *high && t.1 == *inner * by * scale);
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
pub fn strides(shape: &[Size]) -> Vec<Size> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// `point`, moved along one axis.
pub fn shifted(point: &[Index], axis: usize, by: i64) -> Vec<Index> {
    let mut point = point.to_vec();
    point[axis] = &point[axis] + by;
    point
}

/// `map` with its loop variables set to `point`.
pub fn compose(map: &[Index], point: &[Index]) -> Vec<Index> {
    map.iter().map(|index| index.at(point)).collect()
}

impl From<i64> for Index {
    fn from(offset: i64) -> Index {
        Size::Fixed(offset).into()
    }
}

impl From<Size> for Index {
    fn from(offset: Size) -> Index {
        Index { terms: Vec::new(), offset }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Index {
        Index { terms: vec![(atom, 1.into())], offset: 0.into() }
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

        impl<T: Into<Size>> Mul<T> for $left {
            type Output = Index;
            fn mul(self, scale: T) -> Index {
                let mut product = Index::from(0);
                product.add_scaled(&self, scale.into());
                product
            }
        }
    };
}

arithmetic!(Index);
arithmetic!(&Index);

impl Index {
    fn plus(mut self, other: &Index, scale: i64) -> Index {
        self.add_scaled(other, scale.into());
        if other.terms.is_empty() { self } else { self.recombined() }
    }
}

#[cfg(test)]
mod tests;
