//! Scalar values and the `arith` and `math` operations on them.

use half::{bf16, f16};

pub use tosac_runtime::manifest::ElementType as Element;

pub trait ElementExt: Copy {
    fn is_float(self) -> bool;
    /// Whether it is f16 or bf16.
    fn is_half(self) -> bool;
    /// Whether it is i4, or a float of 8 bits or fewer. Only a program's source has those.
    fn is_narrow(self) -> bool;
    fn bits(self) -> u32;
    /// Inside the compiler, operations carry signedness and types do not. An i48 is an
    /// i64 there: TOSA leaves its overflow unpredictable. An i4 is an i8 of its value, and a narrow
    /// float an i8 of its bits.
    fn signless(self) -> Element;
    /// The least and greatest value of an integer type.
    fn range(self) -> (i64, i64);
}

impl ElementExt for Element {
    fn is_float(self) -> bool {
        self.is_half() || matches!(self, Element::F32 | Element::F64)
    }

    fn is_half(self) -> bool {
        matches!(self, Element::F16 | Element::Bf16)
    }

    fn is_narrow(self) -> bool {
        self == Element::I4 || self.minifloat().is_some()
    }

    fn bits(self) -> u32 {
        match self {
            Element::I1 => 1,
            Element::I4 | Element::F4E2M1FN => 4,
            Element::I48 => 48,
            _ => self.bytes() as u32 * 8,
        }
    }

    fn signless(self) -> Element {
        match self {
            Element::Ui8 => Element::I8,
            Element::Ui16 => Element::I16,
            Element::I48 => Element::I64,
            narrow if narrow.is_narrow() => Element::I8,
            other => other,
        }
    }

    fn range(self) -> (i64, i64) {
        match self {
            Element::I1 | Element::Ui8 | Element::Ui16 => (0, (1 << self.bits()) - 1),
            _ => (i64::MIN >> (64 - self.bits()), i64::MAX >> (64 - self.bits())),
        }
    }
}

/// An integer, sign-extended (an `i1` is 0 or 1), or the bits of a float widened to f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub element: Element,
    bits: i64,
}

impl Scalar {
    /// Wraps `value` to an integer type.
    pub fn int(element: Element, value: i64) -> Scalar {
        let spare = 64 - element.bits();
        let bits = if element == Element::I1 { value & 1 } else { value << spare >> spare };
        Scalar { element, bits }
    }

    /// Rounds `value` to a float type.
    pub fn float(element: Element, value: f64) -> Scalar {
        let rounded = match element {
            Element::F16 => f16::from_f32(rounded_to_odd(value)).to_f64(),
            Element::Bf16 => bf16::from_f32(rounded_to_odd(value)).to_f64(),
            Element::F32 => f64::from(value as f32),
            _ => value,
        };
        Scalar { element, bits: rounded.to_bits() as i64 }
    }

    /// A whole number in any type.
    pub fn number(element: Element, value: i64) -> Scalar {
        if element.is_float() {
            Scalar::float(element, value as f64)
        } else {
            Scalar::int(element, value)
        }
    }

    pub fn as_int(self) -> i64 {
        self.bits
    }

    pub fn as_unsigned(self) -> u64 {
        self.bits as u64 & (u64::MAX >> (64 - self.element.bits()))
    }

    pub fn as_float(self) -> f64 {
        f64::from_bits(self.bits as u64)
    }

    /// Element number `position` of a tensor's bytes.
    pub fn read(element: Element, data: &[u8], position: usize) -> Scalar {
        fn at<const N: usize>(data: &[u8], position: usize) -> [u8; N] {
            std::array::from_fn(|byte| data[position * N + byte])
        }
        let bits = match element {
            Element::I1 => i64::from(data[position] != 0),
            Element::I8 | Element::Ui8 => i64::from(data[position] as i8),
            Element::I16 | Element::Ui16 => i64::from(i16::from_le_bytes(at(data, position))),
            Element::I32 => i64::from(i32::from_le_bytes(at(data, position))),
            Element::I48 | Element::I64 | Element::F64 => i64::from_le_bytes(at(data, position)),
            Element::F16 => f16::from_le_bytes(at(data, position)).to_f64().to_bits() as i64,
            Element::Bf16 => bf16::from_le_bytes(at(data, position)).to_f64().to_bits() as i64,
            Element::F32 => f64::from(f32::from_le_bytes(at(data, position))).to_bits() as i64,
            narrow if narrow.is_narrow() => i64::from(data[position] as i8),
            _ => unreachable!("{element} is missing here"),
        };
        Scalar { element, bits }
    }

    pub fn append_to(self, data: &mut Vec<u8>) {
        match self.element {
            Element::F16 => {
                data.extend(f16::from_f32(rounded_to_odd(self.as_float())).to_le_bytes())
            }
            Element::Bf16 => {
                data.extend(bf16::from_f32(rounded_to_odd(self.as_float())).to_le_bytes())
            }
            Element::F32 => data.extend((self.as_float() as f32).to_le_bytes()),
            element => data.extend(&self.bits.to_le_bytes()[..element.bytes()]),
        }
    }
}

/// An f32 that rounds to 16 bits as `value` does. `half`'s own `from_f64` ignores the low 32 bits, and
/// so takes a value just beside a tie for the tie.
fn rounded_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

macro_rules! scalar_ops {
    ($($op:ident = $name:literal $(/ $predicate:literal)?,)*) => {
        /// The operations that the body of a nest may hold.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ScalarOp { $($op,)* }

        impl ScalarOp {
            /// The MLIR operation, and its `predicate` attribute if it is a comparison.
            pub fn spelling(self) -> (&'static str, Option<i64>) {
                match self { $(ScalarOp::$op => ($name, None$(.or(Some($predicate)))?),)* }
            }

            pub fn from_spelling(name: &str, predicate: Option<i64>) -> Option<ScalarOp> {
                [$(ScalarOp::$op,)*].into_iter().find(|op| op.spelling() == (name, predicate))
            }
        }
    };
}

scalar_ops! {
    AddI = "arith.addi", SubI = "arith.subi", MulI = "arith.muli", DivSI = "arith.divsi",
    DivUI = "arith.divui", RemUI = "arith.remui",
    And = "arith.andi", Or = "arith.ori", Xor = "arith.xori",
    Shl = "arith.shli", ShrSI = "arith.shrsi", ShrUI = "arith.shrui", Ctlz = "math.ctlz",
    MinSI = "arith.minsi", MaxSI = "arith.maxsi", MinUI = "arith.minui", MaxUI = "arith.maxui",
    AddF = "arith.addf", SubF = "arith.subf", MulF = "arith.mulf", DivF = "arith.divf",
    Minimum = "arith.minimumf", Maximum = "arith.maximumf",
    MinNum = "arith.minnumf", MaxNum = "arith.maxnumf",
    NegF = "arith.negf", AbsF = "math.absf", Fma = "math.fma", Sqrt = "math.sqrt",
    Floor = "math.floor", Ceil = "math.ceil", RoundEven = "math.roundeven",
    Exp = "math.exp", Log = "math.log", Pow = "math.powf", Tanh = "math.tanh", Erf = "math.erf",
    Sin = "math.sin", Cos = "math.cos",
    ExtF = "arith.extf", TruncF = "arith.truncf",
    ExtSI = "arith.extsi", ExtUI = "arith.extui", TruncI = "arith.trunci",
    SIToFP = "arith.sitofp", UIToFP = "arith.uitofp", FPToSI = "arith.fptosi",
    Bitcast = "arith.bitcast",
    EqI = "arith.cmpi" / 0, NeI = "arith.cmpi" / 1, GtI = "arith.cmpi" / 4, GeI = "arith.cmpi" / 5,
    EqF = "arith.cmpf" / 1, GtF = "arith.cmpf" / 2, GeF = "arith.cmpf" / 3, NeF = "arith.cmpf" / 13,
    Select = "arith.select",
}

impl ScalarOp {
    /// Whether the result is a bigger copy of the operand.
    pub fn widens(self) -> bool {
        matches!(self, ScalarOp::ExtF | ScalarOp::ExtSI | ScalarOp::ExtUI)
    }

    /// Whether MLIR has this operation for these types.
    pub fn accepts(self, args: &[Element], result: Element) -> bool {
        use ScalarOp::*;
        let (from, to) = (args[0].is_float(), result.is_float());
        let same = args.iter().all(|arg| *arg == args[0]);
        match self {
            Select => args == [Element::I1, result, result],
            ExtF | TruncF => from && to,
            ExtSI | ExtUI | TruncI => !from && !to,
            SIToFP | UIToFP => !from && to,
            FPToSI => from && !to,
            Bitcast => from != to && args[0].bits() == result.bits(),
            EqI | NeI | GtI | GeI => same && !from,
            EqF | GtF | GeF | NeF => same && from,
            AddI | SubI | MulI | DivSI | And | Or | Xor | Shl | ShrSI | ShrUI | Ctlz | MinSI
            | DivUI | RemUI | MaxSI | MinUI | MaxUI => same && !from,
            _ => same && from,
        }
    }

    /// The value that a reduction with this operation starts from.
    pub fn identity(self, element: Element) -> Option<Scalar> {
        use ScalarOp::*;
        Some(match self {
            AddI | AddF | Or | Xor | MaxUI => Scalar::number(element, 0),
            MulI | MulF => Scalar::number(element, 1),
            And | MinUI => Scalar::int(element, -1),
            MinSI if element != Element::I1 => Scalar::int(element, element.range().1),
            MaxSI if element != Element::I1 => Scalar::int(element, element.range().0),
            Minimum => Scalar::float(element, f64::INFINITY),
            Maximum => Scalar::float(element, f64::NEG_INFINITY),
            // These skip NaN, so a row of nothing else gives NaN.
            MinNum | MaxNum => Scalar::float(element, f64::NAN),
            _ => return None,
        })
    }

    /// Computes the result, of type `element`. Where MLIR leaves it undefined, it is some value.
    pub fn evaluate(self, element: Element, args: &[Scalar]) -> Scalar {
        use ScalarOp::*;
        let (first, second) = (args[0], args[1.min(args.len() - 1)]);
        // As a signed number, a true `i1` is -1.
        let [a, b] = [first, second]
            .map(|arg| if arg.element == Element::I1 { -arg.bits } else { arg.bits });
        let (x, y) = (first.as_float(), second.as_float());
        let int = |value: i64| Scalar::int(element, value);
        let float = |value: f64| Scalar::float(element, value);
        let truth = |value: bool| Scalar::int(Element::I1, value.into());
        match self {
            AddI => int(a.wrapping_add(b)),
            SubI => int(a.wrapping_sub(b)),
            MulI => int(a.wrapping_mul(b)),
            DivSI => int(a.checked_div(b).unwrap_or(a)),
            DivUI => int(first.as_unsigned().checked_div(second.as_unsigned()).unwrap_or(0) as i64),
            RemUI => int(first.as_unsigned().checked_rem(second.as_unsigned()).unwrap_or(0) as i64),
            And => int(a & b),
            Or => int(a | b),
            Xor => int(a ^ b),
            Shl => int(a.wrapping_shl(b as u32)),
            ShrSI => int(a.wrapping_shr(b as u32)),
            ShrUI => int(first.as_unsigned().wrapping_shr(b as u32) as i64),
            Ctlz => int((first.as_unsigned().leading_zeros() + element.bits() - 64).into()),
            MinSI => int(a.min(b)),
            MaxSI => int(a.max(b)),
            MinUI => int(first.as_unsigned().min(second.as_unsigned()) as i64),
            MaxUI => int(first.as_unsigned().max(second.as_unsigned()) as i64),
            AddF => float(x + y),
            SubF => float(x - y),
            MulF => float(x * y),
            DivF => float(x / y),
            Minimum | Maximum if x.is_nan() || y.is_nan() => float(f64::NAN),
            Minimum | MinNum => float(x.min(y)),
            Maximum | MaxNum => float(x.max(y)),
            NegF => float(-x),
            AbsF => float(x.abs()),
            Fma => float(x.mul_add(y, args[2].as_float())),
            Sqrt => float(x.sqrt()),
            Floor => float(x.floor()),
            Ceil => float(x.ceil()),
            RoundEven => float(x.round_ties_even()),
            // libm gives the same bits on every host.
            Exp => float(libm::exp(x)),
            Log => float(libm::log(x)),
            Pow => float(libm::pow(x, y)),
            Tanh => float(libm::tanh(x)),
            Erf => float(libm::erf(x)),
            Sin => float(libm::sin(x)),
            Cos => float(libm::cos(x)),
            ExtF | TruncF => float(x),

            ExtSI | TruncI => int(a),
            ExtUI => int(first.as_unsigned() as i64),
            SIToFP if element == Element::F32 => float(f64::from(a as f32)),
            SIToFP => float(a as f64),
            UIToFP => float(first.as_unsigned() as f64),
            FPToSI => int(x as i64),
            Bitcast => {
                let mut bytes = Vec::new();
                first.append_to(&mut bytes);
                Scalar::read(element, &bytes, 0)
            }
            EqI => truth(a == b),
            NeI => truth(a != b),
            GtI => truth(a > b),
            GeI => truth(a >= b),
            EqF => truth(x == y),
            GtF => truth(x > y),
            GeF => truth(x >= y),
            NeF => truth(x != y),
            Select => args[if a != 0 { 1 } else { 2 }],
        }
    }
}
