//! Integer arithmetic. Narrow integers are held in 32 bits, with their sign extended, so that no
//! device needs arithmetic on them.

use rspirv::spirv::{GlslStd450Op, Op};

use super::code::{Code, Second, Val};
use super::module::{T, U32};
use crate::error::{Error, Result};
use crate::graph::scalar::ScalarOp::{self, *};

impl Code {
    /// The type that holds 64-bit integers: a pair of words where the profile has none.
    pub fn long(&self) -> T {
        if self.module.profile.is_portable { T::Words(2) } else { T::Int(64) }
    }

    /// An operation on operands of a signed type. SPIR-V would not mind, but naga does.
    pub fn signed(&self, op: Op, a: Val, b: impl Second) -> Val {
        let ty = T::Signed(if a.ty == U32 { 32 } else { 64 });
        let b = b.like(self, a.ty);
        let b = if op == Op::ShiftRightArithmetic { b } else { self.cast(b, ty) };
        self.cast(self.binary(op, self.cast(a, ty), b), a.ty)
    }

    /// The lowest `bits` of a word, as they are held.
    pub fn wrapped(&self, x: Val, bits: u32) -> Val {
        let spare = u64::from(32u32.saturating_sub(bits));
        match bits {
            1 => self.equal(self.and(x, 1), 1),
            32.. => x,
            _ => self.signed(Op::ShiftRightArithmetic, self.shl(x, spare), spare),
        }
    }

    /// A value of so many bits, extended to at least a word.
    pub fn extended(&self, x: Val, bits: u32, signed: bool) -> Val {
        match bits {
            1 => self.select(x, self.number(if signed { u32::MAX } else { 1 }), 0),
            ..32 if !signed => self.and(x, (1 << bits) - 1),
            _ => x,
        }
    }

    /// Converts between integers of `from` and of `to` bits.
    pub fn resized(&self, x: Val, [from, to]: [u32; 2], signed: bool) -> Val {
        let x = self.extended(x, from, signed);
        match (from > 32, to > 32) {
            (true, false) => self.wrapped(self.halves(x)[0], to),
            (false, true) if signed => {
                self.joined([x, self.signed(Op::ShiftRightArithmetic, x, 31)])
            }
            (false, true) => self.joined([x, self.number(0)]),
            _ if to < from => self.wrapped(x, to),
            _ => x,
        }
    }

    /// The low and the high word of a 64-bit value.
    pub fn halves(&self, x: Val) -> [Val; 2] {
        let pair = self.cast(x, T::Words(2));
        [0, 1].map(|at| self.lane(pair, at))
    }

    pub fn joined(&self, halves: [Val; 2]) -> Val {
        self.cast(self.vector(&halves), self.long())
    }

    /// An operation on integers of so many bits. One with a single operand gets it twice.
    pub fn integer(&self, op: ScalarOp, [a, b]: [Val; 2], bits: u32) -> Result<Val> {
        let logic = [(And, Op::LogicalAnd), (Or, Op::LogicalOr), (Xor, Op::LogicalNotEqual)];
        if let Some((_, logic)) = logic.into_iter().find(|(known, _)| bits == 1 && *known == op) {
            return Ok(self.binary(logic, a, b));
        }
        let is_unsigned = matches!(op, DivUI | RemUI | ShrUI | Ctlz | MinUI | MaxUI);
        let [a, b] = [a, b].map(|x| self.extended(x, bits, !is_unsigned));
        let value =
            if a.ty == T::Words(2) { self.on_pairs(op, a, b)? } else { self.whole(op, a, b)? };
        Ok(match op {
            EqI | NeI | GtI | GeI => value,
            And | Or | Xor | ShrSI | MinSI | MaxSI if bits > 1 => value,
            Ctlz if bits < 32 => self.wrapped(self.sub(value, u64::from(32 - bits)), bits),
            _ => self.wrapped(value, bits),
        })
    }

    /// The same on all the bits of the operands' type.
    pub fn whole(&self, op: ScalarOp, a: Val, b: Val) -> Result<Val> {
        Ok(match op {
            AddI => self.add(a, b),
            SubI => self.sub(a, b),
            MulI => self.mul(a, b),
            DivSI => self.signed(Op::SDiv, a, b),
            DivUI => self.binary(Op::UDiv, a, b),
            RemUI => self.binary(Op::UMod, a, b),
            And => self.and(a, b),
            Or => self.or(a, b),
            Xor => self.xor(a, b),
            Shl => self.shl(a, b),
            ShrUI => self.shr(a, b),
            ShrSI => self.signed(Op::ShiftRightArithmetic, a, b),
            MinUI => self.function(GlslStd450Op::UMin, &[a, b]),
            MaxUI => self.function(GlslStd450Op::UMax, &[a, b]),
            MinSI => self.select(self.compare(Op::SLessThan, a, b), a, b),
            MaxSI => self.select(self.compare(Op::SLessThan, a, b), b, a),
            EqI => self.equal(a, b),
            NeI => self.compare(Op::INotEqual, a, b),
            GtI => self.compare(Op::SGreaterThan, a, b),
            GeI => self.compare(Op::SGreaterThanEqual, a, b),
            Ctlz if a.ty == U32 => self.leading_zeros(a),
            Ctlz => self.joined([self.leading_zeros(a), self.number(0)]),
            _ => return Err(Error::internal(format!("{op:?} on integers has no SPIR-V"))),
        })
    }

    /// As a word.
    pub fn leading_zeros(&self, x: Val) -> Val {
        if x.ty == U32 {
            return self.sub(self.number(31), self.function(GlslStd450Op::FindUMsb, &[x]));
        }
        let [low, high] = self.halves(x);
        self.select(
            self.equal(high, 0),
            self.add(self.leading_zeros(low), 32),
            self.leading_zeros(high),
        )
    }

    /// The upper half of a product of integers with no sign.
    pub fn high_product(&self, a: Val, b: Val) -> Result<Val> {
        let m = &self.module;
        if !m.profile.is_portable && a.ty == U32 {
            let both = self.raw(
                Op::UMulExtended,
                m.declare(Op::TypeStruct, None, &[m.ty(U32); 2]),
                &[a.id, b.id],
            );
            return Ok(self.value(Op::CompositeExtract, U32, &[both, 1]));
        }
        let half: u64 = if a.ty == U32 { 16 } else { 32 };
        self.call(&format!("high_product_{}", 2 * half), &[a, b], |x| {
            let split = |x: Val| (self.and(x, (1 << half) - 1), self.shr(x, half));
            let ((a_low, a_high), (b_low, b_high)) = (split(x[0]), split(x[1]));
            let first =
                split(self.add(self.mul(a_high, b_low), self.shr(self.mul(a_low, b_low), half)));
            let second = self.shr(self.add(self.mul(a_low, b_high), first.0), half);
            Ok(self.add(self.add(self.mul(a_high, b_high), first.1), second))
        })
    }
}
