//! Models in other formats than MLIR's TOSA, as its text. ONNX is translated here, and the others by
//! their makers' tools.

mod converters;
mod onnx;

use tosac_text::Format;

use crate::error::Result;
use crate::lifted::Translation;
use crate::session::Clock;
use crate::source::Source;

/// `None` if MLIR reads the source as it is.
pub fn translate(source: &Source, clock: &Clock) -> Result<Option<Translation>> {
    let Some(format) = Format::of(source.name(), source.bytes()) else { return Ok(None) };
    clock.begin("convert");
    match format {
        Format::Onnx => onnx::translate(source),
        Format::Tflite => converters::run("tflite", source),
        Format::Tosa => converters::run("tosa", source),
        Format::StableHlo => converters::run("stablehlo", source),
    }
    .map(Some)
}
