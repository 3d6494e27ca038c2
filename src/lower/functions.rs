//! The functions of `math` that the device library lacks, in terms of those that it has. Each is
//! arranged so that nothing cancels, and stays within a few units in the last place.

use std::cell::RefCell;
use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, LOG10_E, PI};
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::graph::body::Body;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, Scalar};

/// Of the first and the last operand.
type Function = for<'a, 'b> fn(Real<'a, 'b>, Real<'a, 'b>) -> Real<'a, 'b>;

/// Above this, `1 + x * x` is `x * x` in any type.
const HUGE: f64 = (1 << 28) as f64;

pub fn function(name: &str) -> Option<Function> {
    if name == "arith.remf" {
        return Some(|x, y| x.remainder(y));
    }
    Some(match name.strip_prefix("math.")? {
        "cbrt" => |x, _| {
            // A step of Newton's makes up for the rounding of a third.
            let (size, root) = (x.of(AbsF), x.of(AbsF).with(Pow, 1.0 / 3.0));
            let better = root - (root - size / (root * root)) / 3.0;
            better.with(EqF, better).pick(better, root).signed_as(x)
        },
        "erfc" => |x, _| x.with(GtF, 0.5).pick(x.with(Minimum, 28.0).tail(), -x.of(Erf) + 1.0),
        "rsqrt" => |x, _| x.number(1.0) / x.of(Sqrt),
        "trunc" => |x, _| x.whole(),
        // Twice the fraction is exact, and its whole part is the step away from zero.
        "round" => {
            |x, _| x.whole().with(EqF, x).pick(x, x.whole() + ((x - x.whole()) * 2.0).whole())
        }
        "copysign" => |x, y| x.of(AbsF).signed_as(y),
        "isnan" => |x, _| x.with(NeF, x),
        "isinf" => |x, _| x.of(AbsF).with(EqF, f64::INFINITY),
        "isfinite" => |x, _| x.number(f64::INFINITY).with(GtF, x.of(AbsF)),
        "exp2" => |x, _| x.number(2.0).with(Pow, x),
        "expm1" => |x, _| x.expm1(),
        "log2" => |x, _| x.log(2.0, LOG2_E),
        "log10" => |x, _| x.log(10.0, LOG10_E),
        "log1p" => |x, _| x.log1p(),
        "tan" => |x, _| x.of(Sin) / x.of(Cos),
        "atan" => |x, _| x.atan2(x.number(1.0)),
        "atan2" => |y, x| y.atan2(x),
        "asin" => |x, _| x.atan2(x.cosine_of_sine()),
        "acos" => |x, _| x.cosine_of_sine().atan2(x),
        "sinh" => |x, _| {
            let (size, grown) = (x.of(AbsF), x.of(AbsF).expm1());
            let near = (grown + grown / (grown + 1.0)) * 0.5;
            size.with(GtF, 32.0).pick(size.half_exp(), near).signed_as(x)
        },
        "cosh" => |x, _| x.half_exp() + (-x).half_exp(),
        "asinh" => |x, _| {
            let size = x.of(AbsF);
            let near = (size + size * size / ((size * size + 1.0).of(Sqrt) + 1.0)).log1p();
            size.with(GtF, HUGE).pick(size.of(Log) + LN_2, near).signed_as(x)
        },
        "acosh" => |x, _| {
            let near = (x - 1.0 + (x - 1.0).of(Sqrt) * (x + 1.0).of(Sqrt)).log1p();
            x.with(GtF, HUGE).pick(x.of(Log) + LN_2, near)
        },
        "atanh" => |x, _| ((x.of(AbsF) * 2.0 / (-x.of(AbsF) + 1.0)).log1p() * 0.5).signed_as(x),
        _ => return None,
    })
}

pub fn apply(function: Function, body: &mut Body, x: &[TermId]) -> TermId {
    let body = RefCell::new(body);
    function(Real(&body, x[0]), Real(&body, x[x.len() - 1])).1
}

/// A term with arithmetic operators.
#[derive(Clone, Copy)]
pub struct Real<'a, 'b>(&'a RefCell<&'b mut Body>, TermId);

/// A term, or a number to be taken in the type of the other operand.
pub trait Operand {
    fn beside(self, other: Real) -> TermId;
}

impl Operand for Real<'_, '_> {
    fn beside(self, _: Real) -> TermId {
        self.1
    }
}

impl Operand for f64 {
    fn beside(self, other: Real) -> TermId {
        other.number(self).1
    }
}

impl Real<'_, '_> {
    fn element(self) -> Element {
        self.0.borrow().element(self.1)
    }

    fn number(self, value: f64) -> Self {
        let value = Scalar::float(self.element(), value);
        Real(self.0, self.0.borrow_mut().constant(value))
    }

    fn apply(self, op: ScalarOp, args: &[TermId]) -> Self {
        Real(self.0, self.0.borrow_mut().apply(op, args))
    }

    fn of(self, op: ScalarOp) -> Self {
        self.apply(op, &[self.1])
    }

    fn with(self, op: ScalarOp, other: impl Operand) -> Self {
        self.apply(op, &[self.1, other.beside(self)])
    }

    fn pick(self, then: Self, otherwise: Self) -> Self {
        self.apply(Select, &[self.1, then.1, otherwise.1])
    }

    fn whole(self) -> Self {
        self.with(GeF, 0.0).pick(self.of(Floor), self.of(Ceil))
    }

    /// The reciprocal tells -0 from 0.
    fn has_sign(self) -> Self {
        self.number(0.0).with(GtF, self + self.number(1.0) / self)
    }

    fn signed_as(self, other: Self) -> Self {
        other.has_sign().pick(-self, self)
    }

    /// `exp(x) / 2`, which is finite a little further than `exp(x)`.
    fn half_exp(self) -> Self {
        let root = (self * 0.5).of(Exp);
        root * 0.5 * root
    }

    /// Near 0 it is `2 t / (1 - t)` with `t = tanh(x / 2)`.
    fn expm1(self) -> Self {
        let t = (self * 0.5).of(Tanh);
        self.of(AbsF).with(GtF, LN_2).pick(self.of(Exp) - 1.0, t * 2.0 / (-t + 1.0))
    }

    /// Near 0, `x / (sum - 1)` makes up for the rounding of `sum = 1 + x`.
    fn log1p(self) -> Self {
        let (sum, log) = (self + 1.0, (self + 1.0).of(Log));
        let near = sum.with(EqF, 1.0).pick(self, log * (self / (sum - 1.0)));
        self.with(GeF, 1.0).pick(log, near)
    }

    /// Exact at whole powers, since people round it. `scale` is the logarithm of e.
    fn log(self, base: f64, scale: f64) -> Self {
        let near = self.of(Log) * scale;
        self.number(base)
            .with(Pow, near.of(RoundEven))
            .with(EqF, self)
            .pick(near.of(RoundEven), near)
    }

    /// C's `fmod`, which is exact. It takes off multiples of `y` times ever lesser powers of two.
    fn remainder(self, y: Self) -> Self {
        let (digits, least, most) =
            if self.element() == Element::F64 { (50, -1074, 1024) } else { (21, -149, 128) };
        let known = self
            .0
            .borrow()
            .as_constant(y.1)
            .map(|it| it.as_float().abs())
            .filter(|it| it.is_normal());
        let steps = (most - known.map_or(least, |it| it.log2().floor() as i32)) / digits;
        let units = std::iter::successors(Some(y.of(AbsF)), |&unit| Some(unit * 2f64.powi(digits)));
        let units: Vec<Self> = units.take(steps as usize + 1).collect();
        let rest = units.into_iter().rev().fold(self.of(AbsF), |rest, unit| {
            // The rounded quotient may be one too many.
            let less = self.apply(Fma, &[(-(rest / unit).of(Floor)).1, unit.1, rest.1]);
            rest.with(GeF, unit).pick(less.with(GeF, 0.0).pick(less, less + unit), rest)
        });
        let is_defined =
            y.with(EqF, y).with(And, self.number(f64::INFINITY).with(GtF, self.of(AbsF)));
        is_defined.pick(rest.signed_as(self), self.number(f64::NAN))
    }

    /// `erfc` above a half: the trapezoidal rule for its integral, with the term for the rule's pole.
    fn tail(self) -> Self {
        let (step, terms) = if self.element() == Element::F64 { (0.5, 13) } else { (0.7, 6) };
        let square = self * self;
        let term = |sum: Self, n: i32| {
            let place = (f64::from(n) * step).powi(2);
            sum + self.number((-place).exp()) / (square + place)
        };
        let sum = (1..=terms).rev().fold(self.number(0.0), term) + self.number(0.5) / square;
        let lost = self.apply(Fma, &[self.1, self.1, (-square).1]);
        let rule = sum * self * (2.0 * step / PI) * (-lost + 1.0) * (-square).of(Exp);
        let pole = self.number(2.0) / ((self * (2.0 * PI / step)).of(Exp) - 1.0);
        self.with(GtF, PI / step).pick(rule, rule - pole)
    }

    fn cosine_of_sine(self) -> Self {
        ((-self + 1.0) * (self + 1.0)).of(Sqrt)
    }

    /// Takes the angle to the nearer axis, halves it twice, and sums the series for what is left.
    fn atan2(self, x: Self) -> Self {
        let (up, across) = (self.of(AbsF), x.of(AbsF));
        let (least, most) = (up.with(Minimum, across), up.with(Maximum, across));
        let diagonal = most.with(EqF, 0.0).pick(most, x.number(1.0));
        let ratio = least.with(EqF, most).pick(diagonal, least / most);
        let halved = |t: Self| t / ((t * t + 1.0).of(Sqrt) + 1.0);
        let (t, terms) = (halved(halved(ratio)), if x.element() == Element::F64 { 12 } else { 6 });
        let next = |sum: Self, n: i32| -(sum * (t * t)) + 1.0 / f64::from(2 * n + 1);
        let series = (0..terms).rev().fold(x.number(0.0), next) * t * 4.0;
        // Halving would lose the last bits of a subnormal.
        let angle = ratio.with(GtF, 1.0 / HUGE).pick(series, ratio);
        let angle = up.with(GtF, across).pick(-angle + FRAC_PI_2, angle);
        x.has_sign().pick(-angle + PI, angle).signed_as(self)
    }
}

macro_rules! operators {
    ($($name:ident, $method:ident, $op:ident;)*) => {$(
        impl<T: Operand> $name<T> for Real<'_, '_> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.with($op, other)
            }
        }
    )*};
}

operators! { Add, add, AddF; Sub, sub, SubF; Mul, mul, MulF; Div, div, DivF; }

impl Neg for Real<'_, '_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.of(NegF)
    }
}
