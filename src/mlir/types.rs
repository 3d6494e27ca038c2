//! MLIR types as plain data, in both directions.

use melior::Context;
use melior::ir::attribute::IntegerAttribute;
use melior::ir::r#type::{DimSize, FunctionType, IntegerType, MemRefType, RankedTensorType};
use melior::ir::{ShapedTypeLike, Type, TypeLike};

use crate::error::{Error, Result};
use crate::graph::TensorType;
use crate::graph::scalar::{Element, ElementExt};

/// Kernels index with 32 bits. The margin is for tiles that reach past a tensor's end.
const MAX_ELEMENTS: i64 = (1 << 31) - (1 << 20);

/// Workgroup memory to NVVM, AMDGPU and upstream's SPIR-V conversion alike. The last does not
/// know `#gpu.address_space<workgroup>`.
const SHARED_SPACE: i64 = 3;

/// A one-dimensional memref of `length` items, each `width` elements wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memref {
    pub element: Element,
    pub width: i64,
    pub length: i64,
    pub shared: bool,
}

impl Memref {
    pub fn of_bytes(length: i64) -> Memref {
        Memref { element: Element::I8, width: 1, length, shared: false }
    }

    pub fn bytes(self) -> i64 {
        self.length * self.width * self.element.bytes() as i64
    }

    pub fn describe(ty: Type) -> Option<Memref> {
        let memref = MemRefType::try_from(ty).ok()?;
        let [length] = static_shape(ty)?[..] else { return None };
        let item = memref.element();
        let (element, width) = match item.is_vector() {
            true => (element_of(item), static_shape(item)?.iter().product()),
            false => (item, 1),
        };
        let shared = memref.memory_space().is_some();
        Some(Memref { element: describe_element(element)?, width, length, shared })
    }
}

#[derive(Clone, Debug)]
pub enum Ty {
    Index,
    Scalar(Element),
    Vector(Vec<i64>, Element),
    Tensor(TensorType),
    Memref(Memref),
    AsyncToken,
    /// An LLVM struct of so many equal fields.
    Struct(Element, usize),
}

impl From<Element> for Ty {
    fn from(element: Element) -> Ty {
        Ty::Scalar(element)
    }
}

impl From<&TensorType> for Ty {
    fn from(ty: &TensorType) -> Ty {
        Ty::Tensor(ty.clone())
    }
}

impl From<Memref> for Ty {
    fn from(ty: Memref) -> Ty {
        Ty::Memref(ty)
    }
}

impl Ty {
    /// A scalar for one lane, a vector for more.
    pub fn lanes(element: Element, width: i64) -> Ty {
        if width == 1 { Ty::Scalar(element) } else { Ty::Vector(vec![width], element) }
    }

    pub fn to_type<'c>(&self, context: &'c Context) -> Type<'c> {
        let sizes = |shape: &[i64]| shape.iter().map(|&size| size as u64).collect::<Vec<u64>>();
        let scalar = |element: Element| Ty::Scalar(element).to_type(context);

        match self {
            Ty::Index => Type::index(context),
            Ty::Scalar(Element::F16) => Type::float16(context),
            Ty::Scalar(Element::Bf16) => Type::bfloat16(context),
            Ty::Scalar(Element::F32) => Type::float32(context),
            Ty::Scalar(Element::F64) => Type::float64(context),
            Ty::Scalar(int @ (Element::Ui8 | Element::Ui16)) => {
                IntegerType::unsigned(context, int.bits()).into()
            }
            Ty::Scalar(int) => IntegerType::new(context, int.bits()).into(),
            Ty::Vector(shape, element) => Type::vector(&sizes(shape), scalar(*element)),
            Ty::Tensor(ty) => {
                RankedTensorType::new(&sizes(&ty.shape), scalar(ty.element), None).into()
            }
            Ty::Memref(ty) => {
                let item = Ty::lanes(ty.element, ty.width).to_type(context);
                MemRefType::new(
                    item,
                    &[ty.length],
                    None,
                    ty.shared
                        .then(|| IntegerAttribute::new(scalar(Element::I64), SHARED_SPACE).into()),
                )
                .into()
            }
            Ty::Struct(element, count) => melior::dialect::llvm::r#type::r#struct(
                context,
                &vec![scalar(*element); *count],
                false,
            ),
            Ty::AsyncToken => {
                Type::parse(context, "!nvgpu.device.async.token").expect("nvgpu is loaded")
            }
        }
    }
}

pub fn describe_element(ty: Type) -> Option<Element> {
    if let Ok(int) = IntegerType::try_from(ty) {
        return match (int.width(), int.is_signless(), int.is_unsigned()) {
            (1, true, _) => Some(Element::I1),
            (8, true, _) => Some(Element::I8),
            (16, true, _) => Some(Element::I16),
            (32, true, _) => Some(Element::I32),
            (48, true, _) => Some(Element::I48),
            (64, true, _) => Some(Element::I64),
            (8, _, true) => Some(Element::Ui8),
            (16, _, true) => Some(Element::Ui16),
            _ => None,
        };
    }
    let floats = [
        (ty.is_f16(), Element::F16),
        (ty.is_bf16(), Element::Bf16),
        (ty.is_f32(), Element::F32),
        (ty.is_f64(), Element::F64),
        // The values of a `tosa.const_shape`.
        (ty.is_index(), Element::I64),
    ];
    floats.into_iter().find_map(|(is, element)| is.then_some(element))
}

fn element_of(shaped: Type) -> Type {
    // SAFETY: callers pass shaped types only.
    unsafe { Type::from_raw(mlir_sys::mlirShapedTypeGetElementType(shaped.to_raw())) }
}

pub(super) fn static_shape(shaped: Type) -> Option<Vec<i64>> {
    if let Ok(tensor) = RankedTensorType::try_from(shaped) {
        let size = |axis| match tensor.dim_size(axis) {
            Ok(DimSize::Static(size)) => i64::try_from(size).ok(),
            _ => None,
        };
        return (0..tensor.rank()).map(size).collect();
    }
    let raw = shaped.to_raw();
    // SAFETY: callers pass shaped types only, and a static shape has a rank.
    unsafe {
        let size = |axis| mlir_sys::mlirShapedTypeGetDimSize(raw, axis as isize);
        mlir_sys::mlirShapedTypeHasStaticShape(raw)
            .then(|| (0..mlir_sys::mlirShapedTypeGetRank(raw)).map(size).collect())
    }
}

/// The shape and element type of a tensor that tosac can hold, or why it cannot.
pub fn describe_tensor(ty: Type) -> Result<TensorType> {
    if !ty.is_tensor() {
        return Err(Error::unsupported(format!("a value of type {ty}, which is not a tensor")));
    }
    let element = describe_element(element_of(ty))
        .ok_or_else(|| Error::unsupported(format!("the element type of {ty}")))?;
    let shape =
        static_shape(ty).ok_or_else(|| Error::unsupported(format!("the dynamic shape of {ty}")))?;
    checked(element, shape, &ty)
}

/// The type of a tensor that is given by its parts.
pub fn describe_shape(element: Element, shape: Vec<i64>) -> Result<TensorType> {
    if shape.iter().any(|&size| size < 0) {
        return Err(Error::unsupported("a dynamic shape"));
    }
    let name = format!("a tensor of shape {shape:?}");
    checked(element, shape, &name)
}

fn checked(element: Element, shape: Vec<i64>, ty: &dyn std::fmt::Display) -> Result<TensorType> {
    let count = shape.iter().try_fold(1i64, |count, &size| count.checked_mul(size));
    match count {
        Some(0) => Err(Error::unsupported(format!("{ty}, which has no elements"))),
        Some(..=MAX_ELEMENTS) => Ok(TensorType { element, shape }),
        _ => Err(Error::over_limit(format!("{ty} has more than {MAX_ELEMENTS} elements"))),
    }
}

/// As [`describe_tensor`], but a scalar counts as a tensor of rank 0.
pub fn describe_value(ty: Type) -> Result<TensorType> {
    match describe_element(ty) {
        Some(element) => Ok(TensorType { element, shape: Vec::new() }),
        None => describe_tensor(ty),
    }
}

/// The argument and result types of a function type.
pub fn function_types(ty: Type) -> Option<(Vec<Type>, Vec<Type>)> {
    let function = FunctionType::try_from(ty).ok()?;
    let inputs = (0..function.input_count()).filter_map(|i| function.input(i).ok());
    let results = (0..function.result_count()).filter_map(|i| function.result(i).ok());
    Some((inputs.collect(), results.collect()))
}
