//! ONNX's element types, and its tensors' contents.

use bytes::Bytes;
use tosac_text::limits::{MAX_ELEMENTS, MAX_RANK};
use tosac_text::onnx as proto;

use crate::error::{Error, Result};
use crate::graph::scalar::ElementExt;
use crate::runtime::ElementType::{self, *};
use crate::runtime::Tensor;
use crate::source::Source;

/// It is held in a `ui8`, and only as a constant or a quantized value.
pub const UINT4: i32 = 21;

pub fn element(code: i32) -> Result<ElementType> {
    Ok(match code {
        1 => F32,
        2 => Ui8,
        3 => I8,
        4 => Ui16,
        5 => I16,
        6 => I32,
        7 => I64,
        9 => I1,
        10 => F16,
        11 => F64,
        16 => Bf16,
        17 => F8E4M3FN,
        19 => F8E5M2,
        22 => I4,
        23 => F4E2M1FN,
        24 => F8E8M0FNU,
        _ => {
            let name = match code {
                8 => "string",
                12 => "uint32",
                13 => "uint64",
                14 => "complex64",
                15 => "complex128",
                18 => "float8e4m3fnuz",
                20 => "float8e5m2fnuz",
                UINT4 => "uint4",
                25 => "uint2",
                26 => "int2",
                27 | 28 => "float6",
                _ => return Err(Error::invalid(format!("ONNX has no element type {code}"))),
            };
            unsupported!("the element type {name}")
        }
    })
}

/// Raw bytes are not copied, unless they hold two elements each.
pub fn tensor(given: &proto::Tensor, source: &Source) -> Result<Tensor> {
    let element = if given.element == UINT4 { Ui8 } else { element(given.element)? };
    let within = |count: i64, &size: &i64| {
        count
            .checked_mul(size)
            .filter(|&it| (0..=MAX_ELEMENTS).contains(&size) && it <= MAX_ELEMENTS)
    };
    let count = given.shape.iter().try_fold(1, within).filter(|_| given.shape.len() <= MAX_RANK);
    let count = count
        .ok_or_else(|| Error::invalid(format!("no tensor has the shape {:?}", given.shape)))?;
    let mut bytes = match &given.raw {
        _ if given.is_external => external(given, source)?,
        Some(raw) if !raw.is_empty() => raw.clone(),
        _ => listed(given, element).into(),
    };
    if given.element == UINT4 || element.bits() == 4 {
        let (count, given) = (count as usize, bytes.len());
        ensure!(given == count.div_ceil(2), "{count} elements of 4 bits do not take {given} bytes");
        let whole =
            |nibble: u8| if element == I4 { ((nibble << 4) as i8 >> 4) as u8 } else { nibble };
        bytes =
            bytes.iter().flat_map(|byte| [byte & 15, byte >> 4]).take(count).map(whole).collect();
    } else if element == I1 {
        bytes = bytes.iter().map(|&byte| u8::from(byte != 0)).collect();
    }
    let shape = given.shape.iter().map(|&size| size as u64).collect();
    Tensor::sharing(element, shape, bytes).map_err(|error| Error::invalid(error.to_string()))
}

fn listed(given: &proto::Tensor, element: ElementType) -> Vec<u8> {
    match element {
        F32 => given.floats.iter().flat_map(|it| it.to_le_bytes()).collect(),
        F64 => given.doubles.iter().flat_map(|it| it.to_le_bytes()).collect(),
        I64 => given.longs.iter().flat_map(|it| it.to_le_bytes()).collect(),
        _ => given
            .ints
            .iter()
            .flat_map(|it| it.to_le_bytes().into_iter().take(element.bytes()))
            .collect(),
    }
}

fn external(given: &proto::Tensor, source: &Source) -> Result<Bytes> {
    let name =
        given.external("location").ok_or_else(|| Error::invalid("its data has no location"))?;
    let Some(file) = source.data_file(name) else {
        unsupported!("its data is in the file {name:?}, so the model must be given by its path")
    };
    let number = |key: &str| {
        let parsed = given.external(key).map(str::parse::<usize>).transpose();
        parsed.map_err(|_| Error::invalid(format!("the {key} of its data is no whole number")))
    };
    let (start, whole) = (number("offset")?.unwrap_or(0), file.bytes().len());
    let end = number("length")?.map_or(whole, |length| start.saturating_add(length));
    ensure!(
        start <= end && end <= whole,
        "its data lies beyond the {whole} bytes of {name:?}; was that file cut short?"
    );
    Ok(file.part(start..end))
}
