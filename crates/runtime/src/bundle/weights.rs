//! `weights.safetensors`.

use std::io;
use std::path::Path;

use bytes::Bytes;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensorError};

use super::{WEIGHTS_FILE, invalid, require};
use crate::{ElementType, Error, Tensor};

const DTYPES: [(ElementType, Dtype); 17] = [
    (ElementType::I1, Dtype::BOOL),
    (ElementType::I8, Dtype::I8),
    (ElementType::I16, Dtype::I16),
    (ElementType::I32, Dtype::I32),
    (ElementType::I64, Dtype::I64),
    // Reads back as i64. Kernels take weights as bytes.
    (ElementType::I48, Dtype::I64),
    (ElementType::Ui8, Dtype::U8),
    (ElementType::Ui16, Dtype::U16),
    (ElementType::F16, Dtype::F16),
    (ElementType::Bf16, Dtype::BF16),
    (ElementType::F32, Dtype::F32),
    (ElementType::F64, Dtype::F64),
    (ElementType::F8E4M3FN, Dtype::F8_E4M3),
    (ElementType::F8E5M2, Dtype::F8_E5M2),
    (ElementType::F8E8M0FNU, Dtype::F8_E8M0),
    // These have a byte each, and read back as i8 and ui8.
    (ElementType::I4, Dtype::I8),
    (ElementType::F4E2M1FN, Dtype::U8),
];

/// The file starts with the length of its JSON header, as a `u64`.
const LENGTH_BYTES: u64 = 8;

pub(super) fn write(path: &Path, names: &[String], weights: &[Tensor]) -> io::Result<()> {
    let views =
        weights.iter().map(view).collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
    safetensors::serialize_to_file(names.iter().zip(views), None, path).map_err(|error| match error
    {
        SafeTensorError::IoError(error) => error,
        other => io::Error::other(other),
    })
}

fn view(weight: &Tensor) -> Result<TensorView<'_>, SafeTensorError> {
    let known = DTYPES.iter().find(|(element, _)| *element == weight.element());
    let (_, dtype) = known.expect("DTYPES lists every element type");
    let shape = weight.shape().iter().map(|&size| size as usize).collect();
    TensorView::new(*dtype, shape, weight.bytes())
}

/// The tensors are parts of `file`, and not copies.
pub(super) fn read(file: &Bytes, names: &[String]) -> Result<Vec<Tensor>, Error> {
    let file_bytes = file.len() as u64;
    let read_at = |start: u64, bytes: u64| {
        let inside = start <= file_bytes && bytes <= file_bytes - start;
        require!(inside, "{WEIGHTS_FILE} is cut short");
        Ok(file.slice(start as usize..(start + bytes) as usize))
    };

    let length = read_at(0, LENGTH_BYTES)?;
    let header_bytes = length.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
    let header: Metadata = serde_json::from_slice(&read_at(LENGTH_BYTES, header_bytes)?)
        .map_err(|error| invalid(format!("{WEIGHTS_FILE}: {error}")))?;
    let data_start = LENGTH_BYTES + header_bytes;
    let (listed, held) = (header.data_len() as u64, file_bytes - data_start);
    require!(listed == held, "{WEIGHTS_FILE} holds {held} bytes of data, not {listed}");

    let read_one = |name: &String| {
        let Some(info) = header.info(name) else {
            return Err(invalid(format!("{WEIGHTS_FILE} has no tensor {name:?}")));
        };
        let Some(&(element, _)) = DTYPES.iter().find(|(_, dtype)| *dtype == info.dtype) else {
            return Err(invalid(format!("weight {name:?} has the unknown type {}", info.dtype)));
        };
        let (start, end) = info.data_offsets;
        let data = read_at(data_start + start as u64, (end - start) as u64)?;
        let shape = info.shape.iter().map(|&size| size as u64).collect();
        Tensor::sharing(element, shape, data)
            .map_err(|error| invalid(format!("weight {name:?}: {error}")))
    };
    names.iter().map(read_one).collect()
}
