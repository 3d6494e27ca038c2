//! Elementwise operations. Their operands broadcast as in NumPy.

use melior::dialect::ods::tosa;

use super::types::{
    BOOLEAN, FLOATS, NUMBERS, NUMBERS_OF_ANY_WIDTH, Shaped, broadcast_shape, padded,
};
use super::{Builder, Value};
use crate::Error;
use crate::runtime::ElementType::{self, I1, I8, I16, I32};

/// Each row is: the method, melior's builder, TOSA's name for the operand, the element types.
macro_rules! unary {
    ($(#[$doc:meta] $name:ident: $builder:ident, $operand:ident, $allowed:ident;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, x: Value) -> Result<Value, Error> {
            let ty = self.type_of(x)?;
            ty.require(stringify!($name), $allowed)?;
            Ok(self.operation(&[x], ty, |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result);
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
                let op = tosa::$builder::new(site.context, site.location).output(site.result);
                op.input_1(site.operands[0]).input_2(site.operands[1]).build().into()
            }))
        }
    )*};
}

impl Builder {
    unary! {
        /// `|x|`.
        abs: AbsOperationBuilder, input_1, NUMBERS;
        /// Rounds up.
        ceil: CeilOperationBuilder, input_1, FLOATS;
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
        /// `a > b`.
        greater: GreaterOperationBuilder, NUMBERS -> I1;
        /// `a >= b`.
        greater_equal: GreaterEqualOperationBuilder, NUMBERS -> I1;
        /// `a && b`.
        logical_and: LogicalAndOperationBuilder, BOOLEAN;
        /// `a || b`.
        logical_or: LogicalOrOperationBuilder, BOOLEAN;
        /// The larger of the two, or NaN if either is.
        maximum: MaximumOperationBuilder, NUMBERS;
        /// The smaller of the two, or NaN if either is.
        minimum: MinimumOperationBuilder, NUMBERS;
        /// `a` to the power `b`.
        pow: PowOperationBuilder, FLOATS;
        /// `a - b`.
        sub: SubOperationBuilder, NUMBERS;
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
        let ([a, b], ty) = self.pair("mul", a, b, NUMBERS_OF_ANY_WIDTH)?;
        let element = if matches!(ty.element, I8 | I16) { I32 } else { ty.element };
        Ok(self.operation(&[a, b, self.zero(I8)?], Shaped::new(element, &ty.shape)?, |site| {
            let op = tosa::MulOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result).input_1(site.operands[0]).input_2(site.operands[1]);
            op.shift(site.operands[2]).build().into()
        }))
    }

    /// `-x`.
    #[track_caller]
    pub fn negate(&self, x: Value) -> Result<Value, Error> {
        let ty = self.type_of(x)?;
        ty.require("negate", NUMBERS_OF_ANY_WIDTH)?;
        Ok(self.operation(&[x, self.zero(ty.element)?], ty, |site| {
            let op = tosa::NegateOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result).input_1(site.operands[0]);
            op.input_1_zp(site.operands[1]).output_zp(site.operands[1]).build().into()
        }))
    }

    /// `a` where `condition` is true, and `b` elsewhere.
    #[track_caller]
    pub fn select(&self, condition: Value, a: Value, b: Value) -> Result<Value, Error> {
        let types = self.types_of(&[condition, a, b])?;
        types[0].require("select's condition", BOOLEAN)?;
        types[1].require_same_element("select", &types[2])?;
        let ty = Shaped::new(types[1].element, &broadcast_shape("select", &types)?)?;
        Ok(self.operation(&self.with_rank_of(&ty, [condition, a, b])?, ty, |site| {
            let op = tosa::SelectOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result).input_1(site.operands[0]);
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
        Ok(self.operation(&[x], Shaped::new(element, &ty.shape)?, |site| {
            let op = tosa::CastOperationBuilder::new(site.context, site.location);
            op.output(site.result).input(site.operands[0]).build().into()
        }))
    }

    /// Checks two operands of one element type, and gives them at one rank with their common type.
    #[track_caller]
    fn pair(
        &self,
        operation: &str,
        a: Value,
        b: Value,
        allowed: &[ElementType],
    ) -> Result<([Value; 2], Shaped), Error> {
        let types = self.types_of(&[a, b])?;
        types[0].require_same_element(operation, &types[1])?;
        types[0].require(operation, allowed)?;
        let ty = Shaped::new(types[0].element, &broadcast_shape(operation, &types)?)?;
        Ok((self.with_rank_of(&ty, [a, b])?, ty))
    }

    /// TOSA broadcasts only between equal ranks.
    #[track_caller]
    fn with_rank_of<const N: usize>(
        &self,
        result: &Shaped,
        mut operands: [Value; N],
    ) -> Result<[Value; N], Error> {
        for operand in &mut operands {
            let shape = padded(&self.shape(*operand)?, result.shape.len());
            *operand = self.reshape(*operand, &shape)?;
        }
        Ok(operands)
    }
}
