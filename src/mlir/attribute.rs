//! Reads attributes. Each reader gives `None` for an attribute of another kind.

use melior::ir::attribute::{
    ArrayAttribute, DenseI32ArrayAttribute, DenseI64ArrayAttribute, DictionaryAttribute,
    FloatAttribute, IntegerAttribute, TypeAttribute,
};
use melior::ir::{AffineExpr, AffineMap, Attribute, AttributeLike, Type};
use mlir_sys::MlirStringRef;

use super::cast;
use super::types::{describe_element, describe_tensor, static_shape};
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ElementExt, Scalar};

#[derive(Clone, Copy)]
pub struct Attr<'c>(pub Attribute<'c>);

/// The contents of a constant tensor.
pub enum Dense {
    Splat(Scalar),
    Bytes(Vec<u8>),
    Resource(String),
}

/// The bytes that MLIR keeps `count` elements in: a bit for an `i1`, six bytes for an `i48`, and
/// a whole byte for 4 bits.
pub fn packed_length(element: Element, count: usize) -> usize {
    if element.is_narrow() { count } else { (count * element.bits() as usize).div_ceil(8) }
}

/// From MLIR's packing to ours.
pub fn unpack(element: Element, data: &[u8], count: usize) -> Vec<u8> {
    let extend = |&[a, b, c, d, e, f]: &[u8; 6]| {
        (i64::from_le_bytes([0, 0, a, b, c, d, e, f]) >> 16).to_le_bytes()
    };
    match element {
        Element::I1 => (0..count).map(|i| (data[i / 8] >> (i % 8)) & 1).collect(),
        Element::I48 => data.as_chunks().0.iter().flat_map(extend).collect(),
        Element::I4 => data.iter().map(|&byte| ((byte << 4) as i8 >> 4) as u8).collect(),
        Element::F4E2M1FN => data.iter().map(|byte| byte & 0xf).collect(),
        _ => data.to_vec(),
    }
}

/// `text` must point to `length` live bytes.
unsafe fn string(text: MlirStringRef) -> String {
    if text.length == 0 {
        return String::new();
    }
    // SAFETY: the caller's promise.
    let bytes = unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) };
    String::from_utf8_lossy(bytes).into_owned()
}

impl<'c> Attr<'c> {
    pub fn scalar(self) -> Option<Scalar> {
        let element = describe_element(self.0.r#type())?;
        if let Some(float) = cast::<_, FloatAttribute>(self.0, Attribute::is_float) {
            return Some(match element.minifloat() {
                Some(format) => {
                    Scalar::int(Element::I8, format.encode(float.value() as f32).into())
                }
                None => Scalar::float(element, float.value()),
            });
        }
        Some(Scalar::int(element.signless(), self.int()?))
    }

    /// A `bool` counts as an integer: zero or not.
    pub fn int(self) -> Option<i64> {
        let int: IntegerAttribute = cast(self.0, Attribute::is_integer)?;
        Some(match describe_element(self.0.r#type()) {
            Some(Element::Ui8 | Element::Ui16) => int.unsigned_value() as i64,
            _ => int.value(),
        })
    }

    pub fn flag(self) -> Option<bool> {
        self.int().map(|value| value != 0)
    }

    pub fn ints(self) -> Option<Vec<i64>> {
        if let Some(array) =
            cast::<_, DenseI64ArrayAttribute>(self.0, Attribute::is_dense_i64_array)
        {
            return (0..array.len()).map(|i| array.element(i).ok()).collect();
        }
        let array: DenseI32ArrayAttribute = cast(self.0, Attribute::is_dense_i32_array)?;
        (0..array.len()).map(|i| array.element(i).ok().map(i64::from)).collect()
    }

    /// A string, or the last name of a symbol reference.
    pub fn string(self) -> Option<String> {
        let raw = self.0.to_raw();
        // SAFETY: each getter follows the test for its kind; the context owns the text.
        unsafe {
            if self.0.is_string() {
                Some(string(mlir_sys::mlirStringAttrGetValue(raw)))
            } else if mlir_sys::mlirAttributeIsASymbolRef(raw) {
                Some(string(mlir_sys::mlirSymbolRefAttrGetLeafReference(raw)))
            } else {
                None
            }
        }
    }

    /// The case of an enumeration such as `#tosa.nan_mode<IGNORE>`. The C API has no reader for it.
    pub fn keyword(self) -> Option<String> {
        let text = self.0.to_string();
        Some(text.strip_suffix('>')?.rsplit(['<', ' ']).next()?.to_owned())
    }

    pub fn list(self) -> Option<Vec<Attr<'c>>> {
        let array: ArrayAttribute = cast(self.0, Attribute::is_array)?;
        (0..array.len()).map(|i| array.element(i).ok().map(Attr)).collect()
    }

    pub fn field(self, name: &str) -> Option<Attr<'c>> {
        let fields: DictionaryAttribute = cast(self.0, Attribute::is_dictionary)?;
        fields.element_by_name(name).map(Attr)
    }

    pub fn as_type(self) -> Option<Type<'c>> {
        cast(self.0, Attribute::is_type).map(|attribute: TypeAttribute| attribute.value())
    }

    /// The results of an affine map, with `dims` for its dimensions and then its symbols.
    pub fn affine_map(self, dims: &[Index]) -> Option<Vec<Index>> {
        self.fold_affine(&mut |part| match part {
            Affine::Constant(value) => Some(value.into()),
            Affine::Operand(position) => dims.get(position).cloned(),
            Affine::Add(a, b) => Some(a + b),
            Affine::Multiply(a, b) => {
                b.as_size().map(|b| &a * b).or_else(|| Some(b * a.as_size()?))
            }
            Affine::Modulo(a, by) => Some(Index::remainder(&a, Index::as_divisor(&by)?)),
            Affine::FloorDiv(a, by) => Some(a.quotient(Index::as_divisor(&by)?)),
            Affine::CeilDiv(a, by) => Some((a * -1).quotient(Index::as_divisor(&by)?) * -1),
        })
    }

    /// The results of an affine map, each worked out from its leaves up.
    pub fn fold_affine<T>(self, value: &mut impl FnMut(Affine<T>) -> Option<T>) -> Option<Vec<T>> {
        let map = self.as_map()?;
        (0..map.result_count()).map(|i| fold(map.result(i).ok()?, map.dim_count(), value)).collect()
    }

    /// How many dimensions an affine map takes.
    pub fn dimension_count(self) -> Option<usize> {
        self.as_map().map(|map| map.dim_count())
    }

    fn as_map(self) -> Option<AffineMap<'c>> {
        // SAFETY: the getter follows the test for its kind.
        let get =
            || unsafe { AffineMap::from_raw(mlir_sys::mlirAffineMapAttrGetValue(self.0.to_raw())) };
        self.0.is_affine_map().then(get)
    }

    /// For each result of an affine map, the dimension that it is, if it is no more than that.
    pub fn plain_dimensions(self, rank: usize) -> Option<Vec<Option<usize>>> {
        let dims = Index::loops(&vec![i64::from(i32::MAX).into(); rank]);
        let results = self.affine_map(&dims)?;
        Some(results.iter().map(|result| dims.iter().position(|dim| dim == result)).collect())
    }

    /// How many elements a constant tensor has.
    pub fn element_count(self) -> Option<i64> {
        let shape = self.0.is_dense_elements().then(|| static_shape(self.0.r#type()))??;
        shape.into_iter().try_fold(1i64, i64::checked_mul)
    }

    pub fn dense(self) -> Option<Dense> {
        let raw = self.0.to_raw();
        // SAFETY: a test on a live attribute.
        if unsafe { mlir_sys::mlirAttributeIsADenseResourceElements(raw) } {
            // The C API has no reader for the name. No blob is attached, so this prints little.
            let text = self.0.to_string();
            let name = text.strip_prefix("dense_resource<")?.rsplit_once("> : ")?.0;
            let quoted = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            return Some(Dense::Resource(tosac_text::unescape(quoted.unwrap_or(name).as_bytes())));
        }
        let ty = describe_tensor(self.0.r#type()).ok().filter(|_| self.0.is_dense_elements())?;
        // SAFETY: it is a dense attribute.
        let splat = unsafe { mlir_sys::mlirDenseElementsAttrIsSplat(raw) };
        let count = if splat { 1 } else { ty.count().as_fixed()? as usize };
        if ty.count() == 0 {
            return Some(Dense::Splat(Scalar::number(ty.element.signless(), 0)));
        }
        let length = packed_length(ty.element, count);
        // SAFETY: MLIR stores `count` elements, packed, as long as the context.
        let data: &[u8] = unsafe {
            std::slice::from_raw_parts(
                mlir_sys::mlirDenseElementsAttrGetRawData(raw).cast(),
                length,
            )
        };
        let data = unpack(ty.element, data, count);
        Some(match splat {
            true => Dense::Splat(Scalar::read(ty.element.signless(), &data, 0)),
            false => Dense::Bytes(data),
        })
    }

    /// The code in a `#gpu.object`.
    pub fn gpu_object(self) -> Option<String> {
        let raw = self.0.to_raw();
        // SAFETY: the getter follows the test for its kind; the context owns the text.
        unsafe {
            mlir_sys::mlirAttributeIsAGPUObjectAttr(raw)
                .then(|| string(mlir_sys::mlirGPUObjectAttrGetObject(raw)))
        }
    }
}

/// One part of an affine expression. Symbols count as operands after the dimensions.
pub enum Affine<T> {
    Constant(i64),
    Operand(usize),
    Add(T, T),
    Multiply(T, T),
    Modulo(T, T),
    FloorDiv(T, T),
    CeilDiv(T, T),
}

fn fold<T>(
    part: AffineExpr,
    dimensions: usize,
    value: &mut impl FnMut(Affine<T>) -> Option<T>,
) -> Option<T> {
    let join = match () {
        () if part.is_constant() => return value(Affine::Constant(part.constant_value())),
        () if part.is_dim() => return value(Affine::Operand(part.dim_position())),
        () if part.is_symbol() => {
            return value(Affine::Operand(dimensions + part.symbol_position()));
        }
        () if part.is_add() => Affine::Add,
        () if part.is_mul() => Affine::Multiply,
        () if part.is_mod() => Affine::Modulo,
        () if part.is_floor_div() => Affine::FloorDiv,
        () => Affine::CeilDiv,
    };
    let (left, right) =
        (fold(part.lhs(), dimensions, value)?, fold(part.rhs(), dimensions, value)?);
    value(join(left, right))
}
