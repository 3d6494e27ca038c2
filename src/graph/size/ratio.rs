//! Floats that are a size over a constant, as exporters make them to scale a size.

use super::Size;

/// Up to this, a float is exact enough to round to a whole number as the fraction does.
const GREATEST_SCALE: i64 = 4096;

#[derive(Clone, Copy)]
pub struct Ratio {
    pub size: Size,
    /// It is positive.
    pub by: i64,
}

impl Ratio {
    pub fn of_real(value: f64) -> Option<Ratio> {
        let mut powers = (0..=GREATEST_SCALE.ilog2()).map(|bits| 1 << bits);
        let by = powers.find(|&by| (value * by as f64).fract() == 0.0)?;
        let size = Size::Fixed((value * by as f64) as i64);
        (value.abs() <= GREATEST_SCALE as f64).then_some(Ratio { size, by })
    }

    /// A simple fraction, whose product with a size rounds down as the product with `scale` does in f32.
    pub fn of_scale(scale: f64) -> Option<Ratio> {
        let near = |by: i64| {
            let size = (scale * by as f64).round();
            let error = scale * by as f64 / size - 1.0;
            // With a scale further below the fraction, a product that should be whole may fall short.
            let rounds_alike = (-(0.5f64.powi(25))..0.5f64.powi(24)).contains(&error);
            let ratio = Ratio { size: Size::Fixed(size as i64), by };
            (rounds_alike && size <= GREATEST_SCALE as f64).then_some(ratio)
        };
        Ratio::of_real(scale).or_else(|| (1..=100).find_map(near))
    }

    pub fn plus(self, other: Ratio) -> Option<Ratio> {
        self.exact(other, self.size * other.by + other.size * self.by, self.by * other.by)
    }

    pub fn minus(self, other: Ratio) -> Option<Ratio> {
        self.plus(Ratio { size: -other.size, ..other })
    }

    pub fn times(self, other: Ratio) -> Option<Ratio> {
        (self.size.is_fixed() || other.size.is_fixed()).then_some(())?;
        self.exact(other, self.size * other.size, self.by * other.by)
    }

    pub fn over(self, other: Ratio) -> Option<Ratio> {
        let divisor = other.size.as_fixed().filter(|it| (1..=GREATEST_SCALE).contains(it))?;
        self.exact(other, self.size * other.by, self.by * divisor)
    }

    /// A quotient that a float has rounded may only become a whole number next: `n / 49 * 49` is not `n`.
    fn exact(self, other: Ratio, size: Size, by: i64) -> Option<Ratio> {
        let is_moderate =
            by <= GREATEST_SCALE && size.magnitude().1 < 1 << 24 && size.complexity() <= 64;
        ((self.by * other.by).count_ones() == 1 && is_moderate).then_some(Ratio { size, by })
    }

    pub fn floor(self) -> Size {
        self.size.floor_div(self.by)
    }

    pub fn ceil(self) -> Size {
        self.size.ceil_div(self.by)
    }

    /// Towards zero.
    pub fn whole(self) -> Size {
        match self.by == 1 || self.size.is_at_least(0) {
            true => self.floor(),
            false => self.size.max(0).floor_div(self.by) - (-self.size).max(0).floor_div(self.by),
        }
    }
}

impl From<Size> for Ratio {
    fn from(size: Size) -> Ratio {
        Ratio { size, by: 1 }
    }
}
