//! What holds for every element of a tensor, however a correct compiler computes it.
//!
//! Facts keep programs inside what TOSA defines, and say how far two correct results may differ.

use tosac::runtime::ElementType::{self, *};

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Bounds on the finite values.
    pub low: f64,
    pub high: f64,
    /// A power of two. If there is no error, every value is a multiple of it.
    pub grain: f64,
    /// A bound on the distance from what arithmetic without rounding gives.
    pub error: f64,
    /// Whether there may be NaNs and infinities. Their places never depend on rounding.
    pub special: bool,
}

pub fn is_float(element: ElementType) -> bool {
    matches!(element, F16 | Bf16 | F32 | F64)
}

/// A unit in the last place of 1. f64 counts as f32, which the reference computes it in.
pub fn epsilon(element: ElementType) -> f64 {
    match element {
        Bf16 => 2f64.powi(-7),
        F16 => 2f64.powi(-10),
        _ => 2f64.powi(-23),
    }
}

/// The values that the fuzzer allows itself. Floats stay well away from overflow.
pub fn limits(element: ElementType) -> [f64; 2] {
    let signed = |bits: i32| [-(2f64.powi(bits - 1)), 2f64.powi(bits - 1) - 1.0];
    match element {
        I1 => [0.0, 1.0],
        Ui8 => [0.0, 255.0],
        Ui16 => [0.0, 65535.0],
        I8 => signed(8),
        I16 => signed(16),
        I32 => signed(32),
        I48 | I64 => signed(48),
        F16 => [-16384.0, 16384.0],
        _ => [-(2f64.powi(30)), 2f64.powi(30)],
    }
}

impl Facts {
    pub fn whole(low: f64, high: f64) -> Self {
        Self { low, high, grain: 1.0, error: 0.0, special: false }
    }

    /// Any value of an integer type.
    pub fn any(element: ElementType) -> Self {
        let [low, high] = limits(element);
        Self::whole(low, high)
    }

    pub fn exactly(value: f64) -> Self {
        let grain = (0..64).map(|n| 0.5f64.powi(n)).find(|grain| value % grain == 0.0);
        Self { grain: grain.expect("the number is a short fraction"), ..Self::whole(value, value) }
    }

    pub fn is_exact(self) -> bool {
        self.error == 0.0
    }

    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn fits(self, element: ElementType) -> bool {
        let [low, high] = limits(element);
        low <= self.low && self.high <= high
    }

    pub fn within(self, low: f64, high: f64) -> Self {
        Self { low, high, ..self }
    }

    pub fn clamped(self, [low, high]: [f64; 2]) -> Self {
        self.within(self.low.clamp(low, high), self.high.clamp(low, high))
    }

    pub fn negated(self) -> Self {
        self.within(-self.high, -self.low)
    }

    /// Of a value that is one or the other.
    pub fn or(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            grain: self.grain.min(other.grain),
            error: self.error.max(other.error),
            special: self.special || other.special,
        }
    }

    /// Of a sum, before it is rounded.
    pub fn plus(self, other: Self) -> Self {
        let sum = self.or(other).within(self.low + other.low, self.high + other.high);
        Self { error: self.error + other.error, ..sum }
    }

    /// Of a product, before it is rounded.
    pub fn times(self, other: Self) -> Self {
        let corners = [self.low, self.high].map(|a| [a * other.low, a * other.high]).concat();
        Self {
            low: corners.iter().copied().fold(f64::INFINITY, f64::min),
            high: corners.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            grain: self.grain * other.grain,
            error: self.error * other.magnitude() + other.error * self.magnitude(),
            special: self.special || other.special,
        }
    }

    /// Of a sum of up to `count` such terms, taken in any order in `accumulator`.
    pub fn summed(self, count: u64, accumulator: ElementType) -> Self {
        let count = count as f64;
        let sum = self.within(self.low.min(0.0) * count, self.high.max(0.0) * count);
        Self { error: self.error * count, ..sum }.rounded(accumulator, count)
    }

    /// After `times` roundings to `element`, which change nothing if it holds every possible value.
    pub fn rounded(self, element: ElementType, times: f64) -> Self {
        // TOSA lets what is below this be flushed to zero.
        let least_normal = if element == F16 { 2f64.powi(-14) } else { 2f64.powi(-126) };
        let is_held = self.grain >= least_normal
            && self.magnitude() * epsilon(element) <= 2.0 * self.grain
            && self.is_exact();
        if is_held || !is_float(element) {
            return self;
        }
        self.blurred(times * (epsilon(element) * self.magnitude() + least_normal))
    }

    /// With a further error.
    pub fn blurred(self, by: f64) -> Self {
        let by = by.max(f64::MIN_POSITIVE);
        Self { error: self.error + by, ..self.within(self.low - by, self.high + by) }
    }
}
