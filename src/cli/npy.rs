//! NumPy's `.npy` files. The floats that NumPy lacks are stored as float32, and i4 as int8.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use half::bf16;
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use tosac::runtime::{ElementType, Tensor};

use super::args::is_stream;
use super::{Failure, npz};

/// Each element type with its code in a header, less the byte order, and its name in NumPy.
const DTYPES: [(ElementType, &str, &str); 10] = [
    (ElementType::I1, "b1", "bool"),
    (ElementType::I8, "i1", "int8"),
    (ElementType::I16, "i2", "int16"),
    (ElementType::I32, "i4", "int32"),
    (ElementType::I64, "i8", "int64"),
    (ElementType::Ui8, "u1", "uint8"),
    (ElementType::Ui16, "u2", "uint16"),
    (ElementType::F16, "f2", "float16"),
    (ElementType::F32, "f4", "float32"),
    (ElementType::F64, "f8", "float64"),
];

fn stored_as(element: ElementType) -> ElementType {
    match element {
        ElementType::Bf16 => ElementType::F32,
        ElementType::I4 => ElementType::I8,
        ElementType::I48 => ElementType::I64,
        narrow if narrow.minifloat().is_some() => ElementType::F32,
        other => other,
    }
}

fn dtype_of(element: ElementType) -> (&'static str, &'static str) {
    let known = DTYPES.into_iter().find(|&(known, ..)| known == stored_as(element));
    known.map(|(_, code, name)| (code, name)).expect("DTYPES lists every stored type")
}

/// What to add to a message about an array of `given` that stands for a tensor of `needed`.
pub fn cure(given: ElementType, needed: ElementType) -> String {
    match [given, needed].map(|element| dtype_of(element).1) {
        // A signed type cannot hold all of an unsigned one's values.
        [given, needed] if given == needed || given.strip_prefix('u') == Some(needed) => {
            String::new()
        }
        [given, needed] => {
            format!("; save it as {needed} and not {given}, with .astype(\"{needed}\")")
        }
    }
}

/// A tensor as a file holds it.
pub fn stored(tensor: &Tensor) -> Tensor {
    let element = tensor.element();
    let wide: Vec<f32> = match (element.minifloat(), tensor.to_vec::<bf16>()) {
        _ if stored_as(element) == element => return tensor.clone(),
        (Some(format), _) => tensor.bytes().iter().map(|&code| format.decode(code)).collect(),
        (_, Ok(values)) => values.into_iter().map(f32::from).collect(),
        _ => return retyped(tensor, stored_as(element), tensor.bytes().to_vec()),
    };
    Tensor::from_slice(tensor.shape(), &wide).expect("the shape is unchanged")
}

/// The reverse of [`stored`], for an array that stands for a tensor of `element`.
pub fn restored(array: &Tensor, element: ElementType) -> Tensor {
    if array.element() == element || array.element() != stored_as(element) {
        return array.clone();
    }
    let data = match (array.to_vec::<f32>(), element.minifloat()) {
        (Ok(values), Some(format)) => values.into_iter().map(|it| format.encode(it)).collect(),
        (Ok(values), None) => {
            values.into_iter().flat_map(|it| bf16::from_f32(it).to_le_bytes()).collect()
        }
        _ => array.bytes().to_vec(),
    };
    retyped(array, element, data)
}

fn retyped(tensor: &Tensor, element: ElementType, data: Vec<u8>) -> Tensor {
    Tensor::new(element, tensor.shape().to_vec(), data).expect("the shape is unchanged")
}

pub fn write(mut file: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let order = if stored_as(tensor.element()).bytes() == 1 { '|' } else { '<' };
    let code = format!("{order}{}", dtype_of(tensor.element()).0);
    let dtype = DType::Plain(code.parse().map_err(io::Error::other)?);
    let options = WriteOptions::new_header_only().dtype(dtype).shape(tensor.shape());
    options.writer(&mut file).write_header_only()?;
    file.write_all(stored(tensor).bytes())
}

/// An array, and what messages call it.
pub struct Array {
    /// Its name in an `.npz` file that was given whole.
    pub key: Option<String>,
    pub name: String,
    pub tensor: Tensor,
}

/// The arrays of `.npy` and `.npz` files, in order. `FILE.npz:NAME` is one array of an archive.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Array>, Failure> {
    let mut arrays = Vec::new();
    for path in paths {
        let (path, member) = npz::split(path);
        let failure = |why: String| Failure::file("read", path, why);
        let contents = contents(path).map_err(|error| failure(error.to_string()))?;
        let name = path.display().to_string();
        if contents.starts_with(b"PK") || member.is_some() {
            arrays.extend(npz::parse(&contents, &name, member).map_err(failure)?);
        } else {
            arrays.push(Array { name, key: None, tensor: parse(contents).map_err(failure)? });
        }
    }
    Ok(arrays)
}

fn contents(path: &Path) -> io::Result<Vec<u8>> {
    if !is_stream(path) {
        return std::fs::read(path);
    }
    let mut data = Vec::new();
    io::stdin().read_to_end(&mut data).map(|_| data)
}

pub fn parse(mut data: Vec<u8>) -> Result<Tensor, String> {
    let header = NpyHeader::from_reader(data.drain(..header_length(&data)?).as_slice())
        .map_err(|_| "its .npy header is damaged")?;
    let unsupported = || {
        let found = header.dtype().descr();
        format!(
            "unsupported: NumPy's element type {found}; convert it to the program's with .astype"
        )
    };
    let DType::Plain(dtype) = header.dtype() else { return Err(unsupported()) };
    let code = format!("{}{}", dtype.type_char().to_str(), dtype.size_field());
    let (element, ..) =
        DTYPES.into_iter().find(|&(_, known, _)| known == code).ok_or_else(unsupported)?;

    if dtype.endianness() == Endianness::Big {
        data.chunks_mut(element.bytes()).for_each(<[u8]>::reverse);
    }
    if element == ElementType::I1 {
        data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    let tensor = |data| {
        Tensor::new(element, header.shape().to_vec(), data)
            .map_err(|error| format!("its data does not fit its header: {error}"))
    };
    let as_stored = tensor(data)?;
    match header.order() {
        Order::C => Ok(as_stored),
        Order::Fortran => tensor(to_row_major(&as_stored, header.strides())),
    }
}

/// The length of all that comes before the data.
///
/// npyz allocates whatever length a file claims, recurses into nested brackets and multiplies sizes
/// unchecked. So only what could be the header of a plain array gets that far.
fn header_length(file: &[u8]) -> Result<usize, &'static str> {
    const NUMPY_LIMIT: usize = 10_000;
    let (start, length) = match file.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[_, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err("it is not a .npy file"),
    };
    let text = file[start..].get(..length).filter(|_| length <= NUMPY_LIMIT);
    let text = text.ok_or("its .npy header is damaged")?;
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return Err("unsupported: a structured array");
    }
    // The only numbers in it are the element's size and the dimensions.
    let text = String::from_utf8_lossy(text);
    let mut sizes = text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse::<u64>().ok());
    let bytes = sizes.try_fold(1u64, |bytes, size| bytes.checked_mul(size.max(1)));
    bytes.ok_or("the size in its header overflows")?;
    Ok(start + length)
}

/// The elements of a tensor whose bytes are laid out by `strides`.
fn to_row_major(tensor: &Tensor, strides: &[u64]) -> Vec<u8> {
    let size = tensor.element().bytes();
    let mut data = Vec::with_capacity(tensor.bytes().len());
    for index in 0..(tensor.bytes().len() / size) as u64 {
        let (mut rest, mut source) = (index, 0);
        for (extent, stride) in tensor.shape().iter().zip(strides).rev() {
            source += rest % extent * stride;
            rest /= extent;
        }
        data.extend(&tensor.bytes()[source as usize * size..][..size]);
    }
    data
}
