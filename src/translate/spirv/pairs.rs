//! 64-bit integers as pairs of words, for the profile that has none. What a program does not use of
//! them, such as the upper half of an index, is left for the driver to drop.

use rspirv::spirv::{GlslStd450Op, Op};

use super::code::{Code, Val};
use super::module::{F32, U32};
use crate::error::{Error, Result};
use crate::graph::scalar::ScalarOp::{self, *};

const TWO_TO_32: f64 = 4294967296.0;

impl Code {
    pub fn on_pairs(&self, op: ScalarOp, a: Val, b: Val) -> Result<Val> {
        match op {
            And | Or | Xor | Ctlz => self.whole(op, a, b),
            _ => self.call(&format!("{}_64", format!("{op:?}").to_lowercase()), &[a, b], |x| {
                self.by_halves(op, x[0], x[1])
            }),
        }
    }

    fn by_halves(&self, op: ScalarOp, a: Val, b: Val) -> Result<Val> {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let carry = |x: Val, y: Val| self.extended(self.below(x, y), 1, false);
        let less = |compare: Op| {
            let in_low = self.both(self.equal(a_high, b_high), self.below(a_low, b_low));
            self.either(self.compare(compare, a_high, b_high), in_low)
        };
        let same = || self.both(self.equal(a_low, b_low), self.equal(a_high, b_high));
        let not = |x: Val| self.op(Op::LogicalNot, x.ty, &[x]);
        Ok(match op {
            AddI => {
                let low = self.add(a_low, b_low);
                self.joined([low, self.add(self.add(a_high, b_high), carry(low, a_low))])
            }
            SubI => {
                let high = self.sub(self.sub(a_high, b_high), carry(a_low, b_low));
                self.joined([self.sub(a_low, b_low), high])
            }
            MulI => {
                let across = self.add(self.mul(a_low, b_high), self.mul(a_high, b_low));
                self.joined([
                    self.mul(a_low, b_low),
                    self.add(self.high_product(a_low, b_low)?, across),
                ])
            }
            Shl | ShrUI | ShrSI => self.shifted(op, [a_low, a_high], b_low)?,
            DivUI => self.divided(a, b)?[0],
            RemUI => self.divided(a, b)?[1],
            DivSI => {
                let is_negative = |high: Val| self.above(high, 0x7fff_ffff);
                let (a, b) = (
                    self.negated_if(is_negative(a_high), a)?,
                    self.negated_if(is_negative(b_high), b)?,
                );
                self.negated_if(is_negative(self.xor(a_high, b_high)), self.on_pairs(DivUI, a, b)?)?
            }
            EqI => same(),
            NeI => not(same()),
            GeI => not(less(Op::SLessThan)),
            GtI => not(self.either(less(Op::SLessThan), same())),
            MinSI => self.select(less(Op::SLessThan), a, b),
            MaxSI => self.select(less(Op::SLessThan), b, a),
            MinUI => self.select(less(Op::ULessThan), a, b),
            MaxUI => self.select(less(Op::ULessThan), b, a),
            _ => return Err(Error::internal(format!("{op:?} on pairs has no SPIR-V"))),
        })
    }

    /// The quotient and the remainder, a bit in each round. `by` must not be past 2^63.
    fn divided(&self, x: Val, by: Val) -> Result<[Val; 2]> {
        let start = [self.number(0), x, self.constant(x.ty, 0)];
        // The dividend's bits leave at the top while the quotient's come in at the bottom.
        let end = self.repeat(&start, self.number(64), |now| {
            let bit = |word: Val| self.joined([word, self.number(0)]);
            let leaving = bit(self.shr(self.halves(now[1])[1], 31));
            let rest = self.or(self.on_pairs(AddI, now[2], now[2])?, leaving);
            let fits = self.on_pairs(EqI, self.on_pairs(MaxUI, rest, by)?, rest)?;
            let bits =
                self.or(self.on_pairs(AddI, now[1], now[1])?, bit(self.extended(fits, 1, false)));
            Ok(vec![
                self.add(now[0], 1),
                bits,
                self.select(fits, self.on_pairs(SubI, rest, by)?, rest),
            ])
        })?;
        Ok([end[1], end[2]])
    }

    fn shifted(&self, op: ScalarOp, [low, high]: [Val; 2], count: Val) -> Result<Val> {
        // Bits move from the leading word to the trailing one.
        let (leading, trailing, back) =
            if op == Shl { (low, high, ShrUI) } else { (high, low, Shl) };
        let (within, is_far) = (self.and(count, 31), self.above(count, 31));
        let moved = self.whole(op, leading, within)?;
        // In two steps, since a shift by 32 is not defined.
        let crossing =
            self.whole(back, self.whole(back, leading, self.number(1))?, self.xor(within, 31))?;
        let near =
            self.or(self.whole(if op == Shl { Shl } else { ShrUI }, trailing, within)?, crossing);
        let fill =
            if op == ShrSI { self.whole(op, leading, self.number(31))? } else { self.number(0) };
        let (leading, trailing) =
            (self.select(is_far, fill, moved), self.select(is_far, moved, near));
        Ok(self.joined(if op == Shl { [leading, trailing] } else { [trailing, leading] }))
    }

    fn negated_if(&self, test: Val, x: Val) -> Result<Val> {
        Ok(self.select(test, self.on_pairs(SubI, self.constant(x.ty, 0), x)?, x))
    }

    /// Rounds once: the leading 32 bits are converted, with any that follow kept in the last.
    pub fn pair_to_float(&self, x: Val, signed: bool) -> Result<Val> {
        self.call(if signed { "i64_to_float" } else { "u64_to_float" }, &[x], |x| {
            let is_negative =
                self.above(self.halves(x[0])[1], if signed { 0x7fff_ffff } else { 0xffff_ffff });
            let size = self.negated_if(is_negative, x[0])?;
            let zeros = self.leading_zeros(self.halves(size)[1]);
            let [rest, lead] = self.halves(self.shifted(Shl, self.halves(size), zeros)?);
            let lead = self.or(lead, self.extended(self.above(rest, 0), 1, false));
            let scale = self.cast(self.shl(self.sub(self.number(127 + 32), zeros), 23), F32);
            let value = self.mul_floats(self.op(Op::ConvertUToF, F32, &[lead]), scale);
            Ok(self.select(is_negative, self.op(Op::FNegate, F32, &[value]), value))
        })
    }

    pub fn float_to_pair(&self, x: Val) -> Result<Val> {
        self.call("float_to_i64", &[x], |x| {
            let size = self.function(GlslStd450Op::FAbs, x);
            let scaled = self.mul_floats(size, self.float(F32, 1.0 / TWO_TO_32)?);
            let high = self.function(GlslStd450Op::Floor, &[scaled]);
            let low = self.sub_floats(size, self.mul_floats(high, self.float(F32, TWO_TO_32)?));
            let size = self.joined([low, high].map(|half| self.op(Op::ConvertFToU, U32, &[half])));
            self.negated_if(self.compare(Op::FOrdLessThan, x[0], 0), size)
        })
    }
}
