//! A warp's registers, and operations on all 32 lanes at once.

use crate::types::Type;

pub(crate) const LANES: usize = 32;

/// A set of lanes, a bit for each.
pub(crate) type Mask = u32;
pub(crate) const ALL_LANES: Mask = Mask::MAX;

/// The members of a set, lowest first.
#[inline(always)]
pub(crate) fn members(mut set: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize % LANES);
        set &= set.wrapping_sub(1);
        member
    })
}

/// Like `array::from_fn`, but sure to be inlined, and so compiled for the caller's vector unit.
#[inline(always)]
pub(crate) fn per_lane<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> [T; LANES] {
    let mut values = [T::default(); LANES];
    let mut lane = 0;
    while lane < LANES {
        values[lane] = value(lane);
        lane += 1;
    }
    values
}

/// Calls `work`, compiled for AVX2 and FMA if this processor has them. Both versions give the
/// same bits. Only code that is inlined into `work` gains, so mark it `#[inline(always)]`.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn accelerated<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has both features that the function is compiled for.
        return unsafe { with_avx2(work) };
    }
    portable(work)
}

/// Out of line, so that its stack frame costs the accelerated path nothing.
#[inline(never)]
fn portable<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// An operand. Constants and special registers have rows too, so every operand is read alike.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reg {
    pub row: u32,
    /// Whether the next row holds the upper half of a 64-bit register.
    pub wide: bool,
    /// The type that the instruction sees. Bits above it mean nothing.
    pub ty: Type,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Row(pub [u32; LANES]);

pub(crate) struct Registers(pub Vec<Row>);

/// A Rust type that a lane can hold.
pub(crate) trait Value: Copy + Default + 'static {
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

macro_rules! integer_values {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
            #[inline(always)]
            fn to_bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer_values!(u16, i16, u32, i32, u64, i64);

impl Value for f32 {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        f32::from_bits(bits as u32)
    }

    /// A GPU's arithmetic makes one NaN only, whatever the host's would.
    #[inline(always)]
    fn to_bits(self) -> u64 {
        (if self.is_nan() { 0x7fff_ffff } else { f32::to_bits(self) }).into()
    }
}

impl Registers {
    #[inline(always)]
    pub fn row(&self, row: u32) -> &[u32; LANES] {
        &self.0[row as usize].0
    }

    #[inline(always)]
    pub fn set_row(&mut self, row: u32, values: [u32; LANES], lanes: Mask) {
        let row = &mut self.0[row as usize].0;
        if lanes == ALL_LANES {
            *row = values;
        } else {
            *row = per_lane(|lane| {
                let keep = (lanes >> lane & 1).wrapping_sub(1);
                row[lane] & keep | values[lane] & !keep
            });
        }
    }

    #[inline(always)]
    pub fn get<T: Value>(&self, reg: Reg) -> [T; LANES] {
        let low = self.row(reg.row);
        if size_of::<T>() == 8 {
            let high = self.row(reg.row + 1);
            per_lane(|lane| T::from_bits(u64::from(high[lane]) << 32 | u64::from(low[lane])))
        } else {
            per_lane(|lane| T::from_bits(low[lane].into()))
        }
    }

    #[inline(always)]
    pub fn set<T: Value>(&mut self, reg: Reg, values: [T; LANES], lanes: Mask) {
        self.set_row(reg.row, per_lane(|lane| values[lane].to_bits() as u32), lanes);
        if size_of::<T>() == 8 {
            self.set_row(
                reg.row + 1,
                per_lane(|lane| (values[lane].to_bits() >> 32) as u32),
                lanes,
            );
        }
    }

    /// An operand of any type, extended to 64 bits.
    #[inline(always)]
    pub fn get_extended(&self, reg: Reg) -> [u64; LANES] {
        match reg.ty.bits() {
            64 => self.get(reg),
            _ => {
                let row = self.row(reg.row);
                per_lane(|lane| reg.ty.extend(row[lane].into()))
            }
        }
    }

    /// Stores values of the operand's type, extended to the width of its register.
    #[inline(always)]
    pub fn set_extended(&mut self, reg: Reg, values: [u64; LANES], lanes: Mask) {
        let values = per_lane(|lane| reg.ty.extend(values[lane]));
        if reg.wide {
            self.set(reg, values, lanes);
        } else {
            self.set_row(reg.row, per_lane(|lane| values[lane] as u32), lanes);
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn test(&self, predicate: Predicate) -> Mask {
        let mut set = 0;
        for (lane, value) in self.row(predicate.reg.row).iter().enumerate() {
            set |= (value & 1) << lane;
        }
        if predicate.negated { !set } else { set }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Predicate {
    pub reg: Reg,
    pub negated: bool,
}

/// An instruction that touches only registers and cannot fail.
pub(crate) type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;

/// Defines a function that turns a function of one lane's values into a vectorized [`Compute`].
macro_rules! vectorizer {
    ($name:ident, $count:literal, $($source:ident: $ty:ident),+) => {
        pub(crate) fn $name<$($ty: Value,)+ D: Value>(
            (result, [$($source),+]): (Reg, [Reg; $count]),
            f: impl Fn($($ty),+) -> D + Send + Sync + 'static,
        ) -> Compute {
            let state = (result, [$($source),+], f);
            Box::new(move |registers, lanes| {
                accelerated(
                    #[inline(always)]
                    || {
                        let (result, [$($source),+], f) = &state;
                        $(let $source = registers.get::<$ty>(*$source);)+
                        let values = per_lane(#[inline(always)] |lane| f($($source[lane]),+));
                        registers.set(*result, values, lanes);
                    },
                )
            })
        }
    };
}
vectorizer!(map1, 1, a: A);
vectorizer!(map2, 2, a: A, b: B);
vectorizer!(map3, 3, a: A, b: B, c: C);

/// Like [`map1`] for up to four operands of any type, extended to 64 bits. It runs a lane at a
/// time, and serves the rare instructions, which do not repay a vectorized copy for each type.
pub(crate) fn scalar<const N: usize>(
    (result, sources): (Reg, [Reg; N]),
    f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Compute {
    let f = move |values: [u64; 4]| [f(std::array::from_fn(|index| values[index])), 0];
    scalar_many(&[result], &sources, Box::new(f))
}

pub(crate) type LaneFunction = Box<dyn Fn([u64; 4]) -> [u64; 2] + Send + Sync>;

/// Like [`scalar`], for up to two results.
pub(crate) fn scalar_many(results: &[Reg], sources: &[Reg], f: LaneFunction) -> Compute {
    let (results, sources) = (results.to_vec(), sources.to_vec());
    Box::new(move |registers, lanes| {
        accelerated(
            #[inline(always)]
            || {
                let mut inputs = [[0; LANES]; 4];
                for (input, source) in inputs.iter_mut().zip(&sources) {
                    *input = registers.get_extended(*source);
                }
                let [a, b, c, d] = &inputs;
                let mut outputs = [[0; LANES]; 2];
                for lane in members(lanes) {
                    [outputs[0][lane], outputs[1][lane]] = f([a[lane], b[lane], c[lane], d[lane]]);
                }
                for (result, output) in results.iter().zip(outputs) {
                    registers.set_extended(*result, output, lanes);
                }
            },
        )
    })
}

pub(crate) fn sequence(steps: Vec<Compute>) -> Compute {
    Box::new(move |registers, lanes| steps.iter().for_each(|step| step(registers, lanes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_path_fuses_multiply_and_add_too() {
        let values = std::hint::black_box(per_lane(|lane| 1.0 + lane as f32 * f32::EPSILON));
        let expected = per_lane(|lane| (lane as f32 * f32::EPSILON).powi(2));
        let rounding_errors =
            || per_lane(|lane| values[lane].mul_add(values[lane], -(values[lane] * values[lane])));
        assert_eq!(portable(rounding_errors), expected);
        assert_eq!(accelerated(rounding_errors), expected);
    }
}
