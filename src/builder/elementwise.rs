//! Elementwise operations. Their operands broadcast as in NumPy.

use melior::dialect::ods::tosa;
use melior::ir::attribute::{FloatAttribute, IntegerAttribute};

use super::site::element_type;
use super::types::{
    BOOLEAN, FLOATS, INTEGERS, NUMBERS, NUMBERS_OF_ANY_WIDTH, Shaped, WIDE_INTEGERS,
    broadcast_shape,
};
use super::{Builder, NanMode, Value};
use crate::Error;
use crate::runtime::ElementType::{self, Bf16, F16, F32, F64, I1, I8, I16, I32, Ui8, Ui16};

/// Each row is: the method, melior's builder, TOSA's name for the operand, the element types.
macro_rules! unary {
    ($(#[$doc:meta] $name:ident: $builder:ident, $operand:ident, $allowed:ident;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, x: Value) -> Result<Value, Error> {
            let ty = self.type_of(x)?;
            ty.require(stringify!($name), $allowed)?;
            Ok(self.operation(&[x], ty, |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result());
                op.$operand(site.operands[0]).build().into()
            }))
        }
    )*};
}

/// Each row is: the method, melior's builder, the element types, and the result's if it differs.
macro_rules! binary {
    ($(#[$doc:meta] $name:ident: $builder:ident, $allowed:ident $(-> $result:ident)?;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, a: Value, b: Value) -> Result<Value, Error> {
            let (operands, ty) = self.pair(stringify!($name), a, b, $allowed)?;
            $(let ty = Shaped { element: $result, ..ty };)?
            Ok(self.operation(&operands, ty, |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result());
                op.input_1(site.operands[0]).input_2(site.operands[1]).build().into()
            }))
        }
    )*};
}

/// Each row is: the method, its twin, melior's builder.
macro_rules! extremes {
    ($(#[$doc:meta] $name:ident, $with:ident: $builder:ident;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, a: Value, b: Value) -> Result<Value, Error> {
            self.$with(a, b, NanMode::Propagate)
        }

        #[doc = concat!("As [`Self::", stringify!($name), "`], with a choice about NaN.")]
        #[track_caller]
        pub fn $with(&self, a: Value, b: Value, nan_mode: NanMode) -> Result<Value, Error> {
            let (operands, ty) = self.pair(stringify!($name), a, b, NUMBERS)?;
            Ok(self.operation(&operands, ty, move |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result());
                let op = op.input_1(site.operands[0]).input_2(site.operands[1]);
                op.nan_mode(site.nan_mode(nan_mode)).build().into()
            }))
        }
    )*};
}

/// # Elementwise operations
///
/// Operands have one element type, and broadcast as in NumPy.
impl Builder {
    unary! {
        /// `|x|`.
        abs: AbsOperationBuilder, input_1, NUMBERS;
        /// Flips every bit.
        bitwise_not: BitwiseNotOperationBuilder, input_1, INTEGERS;
        /// Rounds up.
        ceil: CeilOperationBuilder, input_1, FLOATS;
        /// The number of leading zero bits.
        clz: ClzOperationBuilder, input_1, WIDE_INTEGERS;
        /// The cosine of radians.
        cos: CosOperationBuilder, input_1, FLOATS;
        /// The error function.
        erf: ErfOperationBuilder, input, FLOATS;
        /// `e^x`.
        exp: ExpOperationBuilder, input_1, FLOATS;
        /// Rounds down.
        floor: FloorOperationBuilder, input_1, FLOATS;
        /// The natural logarithm.
        log: LogOperationBuilder, input_1, FLOATS;
        /// `!x`.
        logical_not: LogicalNotOperationBuilder, input_1, BOOLEAN;
        /// `1 / x`.
        reciprocal: ReciprocalOperationBuilder, input_1, FLOATS;
        /// `1 / sqrt(x)`.
        rsqrt: RsqrtOperationBuilder, input_1, FLOATS;
        /// `1 / (1 + e^-x)`.
        sigmoid: SigmoidOperationBuilder, input, FLOATS;
        /// The sine of radians.
        sin: SinOperationBuilder, input_1, FLOATS;
        /// The hyperbolic tangent.
        tanh: TanhOperationBuilder, input, FLOATS;
    }

    binary! {
        /// `a + b`.
        add: AddOperationBuilder, NUMBERS;
        /// `a & b`.
        bitwise_and: BitwiseAndOperationBuilder, INTEGERS;
        /// `a | b`.
        bitwise_or: BitwiseOrOperationBuilder, INTEGERS;
        /// `a ^ b`.
        bitwise_xor: BitwiseXorOperationBuilder, INTEGERS;
        /// `a > b`.
        greater: GreaterOperationBuilder, NUMBERS -> I1;
        /// `a >= b`.
        greater_equal: GreaterEqualOperationBuilder, NUMBERS -> I1;
        /// `a / b`, rounded towards zero.
        intdiv: IntDivOperationBuilder, WIDE_INTEGERS;
        /// `a && b`.
        logical_and: LogicalAndOperationBuilder, BOOLEAN;
        /// `a << b`.
        logical_left_shift: LogicalLeftShiftOperationBuilder, INTEGERS;
        /// `a || b`.
        logical_or: LogicalOrOperationBuilder, BOOLEAN;
        /// `a >> b`, shifting zeros in.
        logical_right_shift: LogicalRightShiftOperationBuilder, INTEGERS;
        /// `a != b`, of booleans.
        logical_xor: LogicalXorOperationBuilder, BOOLEAN;
        /// `a` to the power `b`.
        pow: PowOperationBuilder, FLOATS;
        /// `a - b`.
        sub: SubOperationBuilder, NUMBERS;
    }

    extremes! {
        /// The larger of the two, or NaN if either is.
        maximum, maximum_with: MaximumOperationBuilder;
        /// The smaller of the two, or NaN if either is.
        minimum, minimum_with: MinimumOperationBuilder;
    }

    /// `a >> b`, keeping the sign. With `round`, the last bit shifted out is added.
    #[track_caller]
    pub fn arithmetic_right_shift(&self, a: Value, b: Value, round: bool) -> Result<Value, Error> {
        let (operands, ty) = self.pair("arithmetic_right_shift", a, b, INTEGERS)?;
        Ok(self.operation(&operands, ty, move |site| {
            let op = tosa::ArithmeticRightShiftOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input_1(site.operands[0]).input_2(site.operands[1]);
            op.round(site.flag(round)).build().into()
        }))
    }

    /// Limits `x` to a range. The bounds of floats are rounded to their type, and NaN stays NaN.
    #[track_caller]
    pub fn clamp(&self, x: Value, min: f64, max: f64) -> Result<Value, Error> {
        self.clamp_with(x, min, max, NanMode::Propagate)
    }

    /// As [`Self::clamp`], with a choice about NaN. An ignored one becomes `min`.
    #[track_caller]
    pub fn clamp_with(
        &self,
        x: Value,
        min: f64,
        max: f64,
        nan_mode: NanMode,
    ) -> Result<Value, Error> {
        let ty = self.type_of(x)?;
        ty.require("clamp", &[I8, I16, Ui8, Ui16, F16, Bf16, F32, F64])?;
        ensure!(min <= max, "clamp of {ty}: {min} to {max} is no range");
        let element = ty.element;
        let fits = |bound: f64| match element {
            I8 => f64::from(bound as i8) == bound,
            I16 => f64::from(bound as i16) == bound,
            Ui8 => f64::from(bound as u8) == bound,
            Ui16 => f64::from(bound as u16) == bound,
            _ => true,
        };
        ensure!(fits(min) && fits(max), "clamp of {ty}: {min} and {max} must be {element} values");
        Ok(self.operation(&[x], ty, move |site| {
            let ty = element_type(site.context, element);
            let [min, max] = [min, max].map(|bound| match FLOATS.contains(&element) {
                true => FloatAttribute::new(site.context, ty, bound).into(),
                false => IntegerAttribute::new(ty, bound as i64).into(),
            });
            let op = tosa::ClampOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input(site.operands[0]).min_val(min).max_val(max);
            op.nan_mode(site.nan_mode(nan_mode)).build().into()
        }))
    }

    /// `a == b`.
    #[track_caller]
    pub fn equal(&self, a: Value, b: Value) -> Result<Value, Error> {
        let (operands, ty) = self.pair("equal", a, b, NUMBERS)?;
        Ok(self.operation(&operands, Shaped { element: I1, ..ty }, |site| {
            let op = tosa::EqualOperationBuilder::new(site.context, site.location);
            op.input_1(site.operands[0]).input_2(site.operands[1]).build().into()
        }))
    }

    /// `a * b`. The product of `i8` or `i16` is `i32`.
    #[track_caller]
    pub fn mul(&self, a: Value, b: Value) -> Result<Value, Error> {
        self.mul_with(a, b, self.zero(I8)?)
    }

    /// `a * b >> shift`, rounded. `shift` is one `i8`, and 0 unless the factors are `i32`.
    #[track_caller]
    pub fn mul_with(&self, a: Value, b: Value, shift: Value) -> Result<Value, Error> {
        let ([a, b], ty) = self.pair("mul", a, b, NUMBERS_OF_ANY_WIDTH)?;
        let shift = self.single("mul's shift", shift, &[I8], 1)?;
        let most = if ty.element == I32 { 63 } else { 0 };
        for by in self.known_integers(shift)? {
            ensure!((0..=most).contains(&by), "mul of {ty} shifts by 0 to {most}, not by {by}");
        }
        let element = if matches!(ty.element, I8 | I16) { I32 } else { ty.element };
        Ok(self.operation(&[a, b, shift], Shaped::new(element, ty.shape)?, |site| {
            let op = tosa::MulOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input_1(site.operands[0]).input_2(site.operands[1]);
            op.shift(site.operands[2]).build().into()
        }))
    }

    /// `-x`.
    #[track_caller]
    pub fn negate(&self, x: Value) -> Result<Value, Error> {
        let zero = self.zero(self.element(x)?)?;
        self.negate_with(x, zero, zero)
    }

    /// `-(x - input_zp) + output_zp`, saturated. Only `i8` has zero points other than 0.
    #[track_caller]
    pub fn negate_with(&self, x: Value, input_zp: Value, output_zp: Value) -> Result<Value, Error> {
        let ty = self.type_of(x)?;
        ty.require("negate", NUMBERS_OF_ANY_WIDTH)?;
        let input_zp = self.zero_point(Some(input_zp), &ty)?;
        let output_zp = self.zero_point(Some(output_zp), &ty)?;
        Ok(self.operation(&[x, input_zp, output_zp], ty, |site| {
            let op = tosa::NegateOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input_1(site.operands[0]);
            op.input_1_zp(site.operands[1]).output_zp(site.operands[2]).build().into()
        }))
    }

    /// `a` where `condition` is true, and `b` elsewhere.
    #[track_caller]
    pub fn select(&self, condition: Value, a: Value, b: Value) -> Result<Value, Error> {
        let types = self.types_of(&[condition, a, b])?;
        types[0].require("select's condition", BOOLEAN)?;
        types[1].require_same_element("select", &types[2])?;
        let ty = Shaped::new(types[1].element, broadcast_shape("select", &types)?)?;
        Ok(self.operation(&self.with_rank_of(&ty, [condition, a, b])?, ty, |site| {
            let op = tosa::SelectOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input_1(site.operands[0]);
            op.input_2(site.operands[1]).input_3(site.operands[2]).build().into()
        }))
    }

    /// Converts the elements. Floats become integers by rounding to the nearest and saturating.
    #[track_caller]
    pub fn cast(&self, x: Value, element: ElementType) -> Result<Value, Error> {
        let ty = self.type_of(x)?;
        if ty.element == element {
            return Ok(x);
        }
        Ok(self.operation(&[x], Shaped::new(element, ty.shape)?, |site| {
            let op = tosa::CastOperationBuilder::new(site.context, site.location);
            op.output(site.result()).input(site.operands[0]).build().into()
        }))
    }

    /// Checks two operands of one element type, and gives them at one rank with their common type.
    #[track_caller]
    pub(super) fn pair(
        &self,
        operation: &str,
        a: Value,
        b: Value,
        allowed: &[ElementType],
    ) -> Result<([Value; 2], Shaped), Error> {
        let types = self.types_of(&[a, b])?;
        types[0].require_same_element(operation, &types[1])?;
        types[0].require(operation, allowed)?;
        let ty = Shaped::new(types[0].element, broadcast_shape(operation, &types)?)?;
        Ok((self.with_rank_of(&ty, [a, b])?, ty))
    }

    #[track_caller]
    fn with_rank_of<const N: usize>(
        &self,
        result: &Shaped,
        mut operands: [Value; N],
    ) -> Result<[Value; N], Error> {
        for operand in &mut operands {
            *operand = self.with_rank(*operand, result.rank())?;
        }
        Ok(operands)
    }
}
