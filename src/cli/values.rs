//! A tensor's elements as numbers, whatever their type.

use half::{bf16, f16};
use tosac::runtime::{ElementType, Tensor};

pub fn count(tensor: &Tensor) -> usize {
    tensor.bytes().len() / tensor.element().bytes()
}

/// The element at a row-major index. Every type's values fit one of these exactly.
#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
}

pub fn at(tensor: &Tensor, index: usize) -> Value {
    let size = tensor.element().bytes();
    let mut bytes = [0; 8];
    bytes[..size].copy_from_slice(&tensor.bytes()[index * size..][..size]);
    let bits = u64::from_le_bytes(bytes);
    match tensor.element() {
        ElementType::I4 | ElementType::I8 => Value::Integer((bits as i8).into()),
        ElementType::I16 => Value::Integer((bits as i16).into()),
        ElementType::I32 => Value::Integer((bits as i32).into()),
        ElementType::I1
        | ElementType::Ui8
        | ElementType::Ui16
        | ElementType::I48
        | ElementType::I64 => Value::Integer(bits as i64),
        ElementType::F16 => Value::Float(f16::from_bits(bits as u16).into()),
        ElementType::Bf16 => Value::Float(bf16::from_bits(bits as u16).into()),
        ElementType::F32 => Value::Float(f32::from_bits(bits as u32).into()),
        ElementType::F64 => Value::Float(f64::from_bits(bits)),
        narrow if let Some(format) = narrow.minifloat() => {
            Value::Float(format.decode(bits as u8).into())
        }
        element => unreachable!("{element} is missing here"),
    }
}

/// One element, in the fewest digits that tell it from its neighbours.
pub fn show(tensor: &Tensor, index: usize) -> String {
    match (at(tensor, index), tensor.element()) {
        (Value::Integer(value), ElementType::I1) => (value != 0).to_string(),
        (Value::Integer(value), _) => value.to_string(),
        (Value::Float(value), ElementType::F64) => format!("{value:?}"),
        (Value::Float(value), _) => format!("{:?}", value as f32),
    }
}

/// The first few elements.
pub fn preview(tensor: &Tensor) -> String {
    const SHOWN: usize = 6;
    let first: Vec<_> = (0..count(tensor).min(SHOWN)).map(|index| show(tensor, index)).collect();
    format!("[{}{}]", first.join(", "), if count(tensor) > SHOWN { ", ..." } else { "" })
}
