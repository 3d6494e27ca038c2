//! A program and its weights in one safetensors file. The text is in the metadata, and names each tensor
//! as a `dense_resource`.

use safetensors::SafeTensors;
use tosac_text::{Blob, Blobs};

use crate::error::{Error, Result};
use crate::source::Source;

const KEY: &str = "tosac.program";

pub fn unpack(source: &Source) -> Result<(String, Blobs)> {
    let damaged = |why: String| {
        Error::invalid(format!("this program with its weights is damaged or cut short: {why}"))
    };
    let (length, header) =
        SafeTensors::read_metadata(source.bytes()).map_err(|why| damaged(why.to_string()))?;
    let text = header.metadata().as_ref().and_then(|all| all.get(KEY));
    let text = text.ok_or_else(|| damaged("it has no text".into()))?;
    let blobs = header.tensors().into_iter().map(|(name, tensor)| {
        let (start, end) = tensor.data_offsets;
        let data = source.part(8 + length + start..8 + length + end);
        (name, Blob { data, is_literal: false })
    });
    Ok((text.clone(), blobs.collect()))
}
