//! spirq's types as text, and their sizes.

use spirq::ty::{MatrixAxisOrder, ScalarType, StructType, Type, VectorType};

/// A structure is spelled by its name, if it has one.
pub fn spell(ty: &Type) -> String {
    match ty {
        Type::Matrix(matrix) => {
            let VectorType { scalar_ty, nscalar: rows } = &matrix.vector_ty;
            format!("mat{}x{rows}<{scalar_ty}>", matrix.nvector)
        }
        Type::Array(array) => match array.nelement {
            Some(length) => format!("[{}; {length}]", spell(&array.element_ty)),
            None => format!("[{}]", spell(&array.element_ty)),
        },
        Type::Struct(StructType { name: Some(name), .. }) => name.clone(),
        Type::Struct(StructType { members, .. }) => {
            let members: Vec<_> = members.iter().map(|member| spell(&member.ty)).collect();
            format!("{{{}}}", members.join(", "))
        }
        Type::DevicePointer(pointer) => format!("ptr<{}>", spell(&pointer.pointee_ty)),
        Type::DeviceAddress(_) => "ptr".into(),
        _ => ty.to_string(),
    }
}

/// By the offsets and strides that the module gives, and where it gives none, as shared variables
/// usually do not, by the rules of std430. spirq has no size for those.
pub struct Layout {
    pub bytes: u64,
    alignment: u64,
    /// Of an array without a length at the end.
    pub stride: Option<u64>,
    /// Each member's offset and size.
    pub members: Vec<(u64, u64)>,
}

impl Layout {
    /// `None` if the type is opaque, or its size overflows.
    pub fn of(ty: &Type) -> Option<Self> {
        match ty {
            Type::Scalar(scalar) => Self::vector(scalar, 1),
            Type::Vector(vector) => Self::vector(&vector.scalar_ty, vector.nscalar),
            Type::Matrix(matrix) => {
                let VectorType { scalar_ty, nscalar: rows } = &matrix.vector_ty;
                let (lanes, count) = match matrix.axis_order {
                    Some(MatrixAxisOrder::RowMajor) => (matrix.nvector, *rows),
                    _ => (*rows, matrix.nvector),
                };
                Self::vector(scalar_ty, lanes)?.repeat(Some(count), matrix.stride)
            }
            Type::Array(array) => Self::of(&array.element_ty)?.repeat(array.nelement, array.stride),
            Type::Struct(structure) => Self::structure(structure),
            Type::DeviceAddress(_) | Type::DevicePointer(_) => Some(Self::plain(8, 8)),
            _ => None,
        }
    }

    fn plain(bytes: u64, alignment: u64) -> Self {
        Self { bytes, alignment, stride: None, members: Vec::new() }
    }

    fn vector(scalar: &ScalarType, lanes: u32) -> Option<Self> {
        let bytes = match scalar {
            ScalarType::Integer { bits, .. } | ScalarType::Float { bits } => u64::from(bits / 8),
            // As Vulkan counts it in shared memory.
            ScalarType::Boolean => 4,
            ScalarType::Void => return None,
        };
        let lanes = u64::from(lanes);
        Some(Self::plain(bytes * lanes, bytes * lanes.next_power_of_two()))
    }

    fn repeat(self, count: Option<u32>, stride: Option<usize>) -> Option<Self> {
        let stride = match stride {
            Some(stride) => stride as u64,
            None => self.bytes.checked_next_multiple_of(self.alignment)?,
        };
        Some(match count {
            Some(count) => Self::plain(stride.checked_mul(count.into())?, self.alignment),
            None => Self { stride: Some(stride), ..Self::plain(0, self.alignment) },
        })
    }

    fn structure(structure: &StructType) -> Option<Self> {
        let mut whole = Self::plain(0, 1);
        for member in &structure.members {
            let part = Self::of(&member.ty)?;
            let offset = match member.offset {
                Some(offset) => offset as u64,
                None => whole.bytes.checked_next_multiple_of(part.alignment)?,
            };
            whole.bytes = whole.bytes.max(offset.checked_add(part.bytes)?);
            whole.alignment = whole.alignment.max(part.alignment);
            whole.stride = part.stride;
            whole.members.push((offset, part.bytes));
        }
        if structure.members.iter().all(|member| member.offset.is_none()) {
            whole.bytes = whole.bytes.checked_next_multiple_of(whole.alignment)?;
        }
        Some(whole)
    }
}
