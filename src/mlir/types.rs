//! MLIR types as plain data, in both directions.

use melior::Context;
use melior::ir::attribute::{ArrayAttribute, IntegerAttribute, StringAttribute};
use melior::ir::r#type::{DimSize, FunctionType, IntegerType, MemRefType, RankedTensorType};
use melior::ir::{ShapedTypeLike, Type, TypeLike};
use tosac_text::limits::MAX_ELEMENTS;

use super::{Attr, Value, cast};
use crate::error::{Error, Result};
use crate::graph::TensorType;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::{Size, sizes};

/// Workgroup memory to NVVM, AMDGPU and upstream's SPIR-V conversion alike. The last does not
/// know `#gpu.address_space<workgroup>`.
const SHARED_SPACE: i64 = 3;

/// A one-dimensional memref of `length` items, each `width` elements wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memref {
    pub element: Element,
    pub width: i64,
    pub length: Size,
    pub shared: bool,
}

impl Memref {
    pub fn of_bytes(length: Size) -> Memref {
        Memref { element: Element::I8, width: 1, length, shared: false }
    }

    pub fn bytes(self) -> Size {
        self.length * self.width * self.element.bytes() as i64
    }

    /// The type of a value. A dynamic length is the last operand of its allocation or view.
    pub fn of(value: Value) -> Option<Memref> {
        Memref::describe(value.ty(), || value.defining_op()?.operands().last()?.size())
    }

    pub fn describe(ty: Type, dynamic: impl FnOnce() -> Option<Size>) -> Option<Memref> {
        let memref = cast(ty, Type::is_mem_ref).filter(|memref: &MemRefType| memref.rank() == 1)?;
        let length = static_shape(ty).map(|shape| shape[0].into()).or_else(dynamic)?;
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
    /// LLVM's.
    Pointer,
    Scalar(Element),
    Vector(Vec<i64>, Element),
    Tensor(TensorType),
    Memref(Memref),
    AsyncToken,
    /// A memref of any rank, which one thread has to itself.
    Array(Vec<i64>, Element),
    /// What a subgroup holds together, its role (`AOp`, `BOp` or `COp`) and its shape.
    Matrix(Element, &'static str, [i64; 2]),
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

    /// The type of a value inside a kernel.
    pub fn describe(ty: Type) -> Option<Ty> {
        if ty.is_index() {
            return Some(Ty::Index);
        }
        if ty.is_vector() {
            return Some(Ty::Vector(static_shape(ty)?, describe_element(element_of(ty))?));
        }
        // The C API has no reader for a matrix.
        let matrix = || {
            let text = ty.to_string();
            let (rows, rest) = text.strip_prefix("!gpu.mma_matrix<")?.split_once('x')?;
            let (columns, rest) = rest.split_once('x')?;
            let element = if rest.contains("f16") { Element::F16 } else { Element::F32 };
            let role = ["AOp", "BOp", "COp"].into_iter().find(|role| rest.contains(role))?;
            Some(Ty::Matrix(element, role, [rows.parse().ok()?, columns.parse().ok()?]))
        };
        describe_element(ty).map(Ty::Scalar).or_else(matrix)
    }

    /// The shape and the elements of a [`Ty::Array`].
    pub fn describe_array(ty: Type) -> Option<(Vec<i64>, Element)> {
        ty.is_mem_ref().then(|| static_shape(ty).zip(describe_element(element_of(ty))))?
    }

    pub fn to_type<'c>(&self, context: &'c Context) -> Type<'c> {
        let sizes = |shape: &[i64]| shape.iter().map(|&size| size as u64).collect::<Vec<u64>>();
        let scalar = |element: Element| Ty::Scalar(element).to_type(context);

        match self {
            Ty::Index => Type::index(context),
            Ty::Pointer => melior::dialect::llvm::r#type::pointer(context, 0),
            Ty::Scalar(Element::F16) => Type::float16(context),
            Ty::Scalar(Element::Bf16) => Type::bfloat16(context),
            Ty::Scalar(Element::F32) => Type::float32(context),
            Ty::Scalar(Element::F64) => Type::float64(context),
            Ty::Scalar(narrow) if narrow.minifloat().is_some() => {
                Type::parse(context, &narrow.to_string()).expect("elements have MLIR's names")
            }
            Ty::Scalar(int @ (Element::Ui8 | Element::Ui16)) => {
                IntegerType::unsigned(context, int.bits()).into()
            }
            Ty::Scalar(int) => IntegerType::new(context, int.bits()).into(),
            Ty::Vector(shape, element) => Type::vector(&sizes(shape), scalar(*element)),
            Ty::Tensor(ty) => {
                // The encoding says what each `?` is.
                let dynamic = ty.shape.iter().filter(|size| !size.is_fixed());
                let text = |size: &Size| StringAttribute::new(context, &size.text()).into();
                let texts: Vec<_> = dynamic.map(text).collect();
                let encoding =
                    (!texts.is_empty()).then(|| ArrayAttribute::new(context, &texts).into());
                let shape: Vec<i64> = ty.shape.iter().copied().map(dimension).collect();
                RankedTensorType::new(&sizes(&shape), scalar(ty.element), encoding).into()
            }
            Ty::Memref(ty) => {
                let item = Ty::lanes(ty.element, ty.width).to_type(context);
                MemRefType::new(
                    item,
                    &[dimension(ty.length)],
                    None,
                    ty.shared
                        .then(|| IntegerAttribute::new(scalar(Element::I64), SHARED_SPACE).into()),
                )
                .into()
            }
            Ty::Array(shape, element) => {
                MemRefType::new(scalar(*element), shape, None, None).into()
            }
            Ty::Struct(element, count) => melior::dialect::llvm::r#type::r#struct(
                context,
                &vec![scalar(*element); *count],
                false,
            ),
            Ty::Matrix(element, role, [rows, columns]) => Type::parse(
                context,
                &format!("!gpu.mma_matrix<{rows}x{columns}x{element}, \"{role}\">"),
            )
            .expect("gpu is loaded"),
            Ty::AsyncToken => {
                Type::parse(context, "!nvgpu.device.async.token").expect("nvgpu is loaded")
            }
        }
    }
}

/// A size as MLIR's types have it, where the least i64 stands for `?`.
fn dimension(size: Size) -> i64 {
    size.as_fixed().unwrap_or(i64::MIN)
}

pub fn describe_element(ty: Type) -> Option<Element> {
    if let Some(int) = cast::<_, IntegerType>(ty, Type::is_integer) {
        return match (int.width(), int.is_signless(), int.is_unsigned()) {
            (1, true, _) => Some(Element::I1),
            (4, true, _) => Some(Element::I4),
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
    floats.into_iter().find_map(|(is, element)| is.then_some(element)).or_else(|| minifloat(ty))
}

fn minifloat(ty: Type) -> Option<Element> {
    let raw = ty.to_raw();
    // SAFETY: tests on a live type.
    let floats = unsafe {
        [
            (mlir_sys::mlirTypeIsAFloat8E4M3FN(raw), Element::F8E4M3FN),
            (mlir_sys::mlirTypeIsAFloat8E5M2(raw), Element::F8E5M2),
            (mlir_sys::mlirTypeIsAFloat8E8M0FNU(raw), Element::F8E8M0FNU),
            (mlir_sys::mlirTypeIsAFloat4E2M1FN(raw), Element::F4E2M1FN),
        ]
    };
    floats.into_iter().find_map(|(is, element)| is.then_some(element))
}

fn ranked(ty: Type) -> Option<RankedTensorType> {
    cast(ty, Type::is_ranked_tensor)
}

fn element_of(shaped: Type) -> Type {
    // SAFETY: callers pass shaped types only.
    unsafe { Type::from_raw(mlir_sys::mlirShapedTypeGetElementType(shaped.to_raw())) }
}

pub(super) fn static_shape(shaped: Type) -> Option<Vec<i64>> {
    let raw = shaped.to_raw();
    // SAFETY: callers pass shaped types only, and a static shape has a rank.
    unsafe {
        let size = |axis| mlir_sys::mlirShapedTypeGetDimSize(raw, axis as isize);
        mlir_sys::mlirShapedTypeHasStaticShape(raw)
            .then(|| (0..mlir_sys::mlirShapedTypeGetRank(raw)).map(size).collect())
    }
}

/// What a type in the source says of a value. A scalar counts as a tensor of rank 0.
pub struct Declared {
    pub element: Element,
    /// `None` for an unknown rank or size.
    pub shape: Option<Vec<Option<i64>>>,
}

pub fn has_encoding(ty: Type) -> bool {
    ranked(ty).is_some_and(|tensor| tensor.encoding().is_some())
}

pub fn declared(ty: Type) -> Result<Declared> {
    if let Some(element) = describe_element(ty) {
        return Ok(Declared { element, shape: Some(Vec::new()) });
    }
    if !ty.is_tensor() {
        return Err(Error::unsupported(format!("a value of type {ty}, which is not a tensor")));
    }
    let element = describe_element(element_of(ty))
        .ok_or_else(|| Error::unsupported(format!("the element type of {ty}")))?;
    let shape = ranked(ty).map(|tensor| {
        let size = |axis| match tensor.dim_size(axis) {
            Ok(DimSize::Static(size)) => i64::try_from(size).ok(),
            _ => None,
        };
        (0..tensor.rank()).map(size).collect::<Vec<_>>()
    });
    check_count(shape.iter().flatten().flatten().copied(), &ty)?;
    Ok(Declared { element, shape })
}

/// The shape and element type of a tensor whose type has or names every size, or why it cannot be held.
pub fn describe_tensor(ty: Type) -> Result<TensorType> {
    if !ty.is_tensor() {
        return Err(Error::unsupported(format!("a value of type {ty}, which is not a tensor")));
    }
    let Declared { element, shape } = declared(ty)?;
    let encoding = ranked(ty).and_then(|tensor| tensor.encoding());
    let mut named = encoding.and_then(|list| Attr(list).list()).into_iter().flatten();
    let size = |size: Option<i64>| size.map(Size::Fixed).or_else(|| named.next()?.size());
    let shape = shape.and_then(|shape| shape.into_iter().map(size).collect());
    let shape =
        shape.ok_or_else(|| Error::unsupported(format!("the dynamic shape of {ty} here")))?;
    Ok(TensorType { element, shape })
}

/// The type of a tensor that is given by its parts.
pub fn describe_shape(element: Element, shape: Vec<i64>) -> Result<TensorType> {
    if shape.iter().any(|&size| size < 0) {
        return Err(Error::unsupported("a dynamic shape here"));
    }
    check_count(shape.iter().copied(), &format!("a tensor of shape {shape:?}"))?;
    Ok(TensorType { element, shape: sizes(&shape) })
}

/// An empty tensor has strides too, so a 0 excuses no other size.
fn check_count(shape: impl Iterator<Item = i64>, ty: &dyn std::fmt::Display) -> Result<()> {
    match shape.map(|size| size.max(1)).try_fold(1, i64::checked_mul) {
        Some(..=MAX_ELEMENTS) => Ok(()),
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
    let function: FunctionType = cast(ty, Type::is_function)?;
    let inputs = (0..function.input_count()).filter_map(|i| function.input(i).ok());
    let results = (0..function.result_count()).filter_map(|i| function.result(i).ok());
    Some((inputs.collect(), results.collect()))
}
