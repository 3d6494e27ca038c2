//! Tells the files that are taken for programs by mistake, and says what to do with each.

use std::path::Path;

use memchr::memmem;

use crate::encoding::CURE;
use crate::error::{Error, Result};
use crate::lex::{Kind, Lexer};

/// How much of a file decides its format.
pub const HEAD_LENGTH: usize = 4096;

/// How far down a program is looked for, in a file that starts with something else.
const MAX_PREAMBLE: usize = 1 << 20;

const TFLITE: &str = "a TFLite model, not MLIR; compile it in Python with \
    `tosac.compile(\"model.tflite\")`, which runs tosa-converter-for-tflite and corrects its output";
const FLATBUFFER: &str = "a TOSA flatbuffer, not MLIR; convert it with tosa-tools: \
    `tosa-translate --deserialize model.tosa -o model.mlir`";
const ONNX: &str = "an ONNX model, not MLIR; import it with torch-mlir's \
    `torch-mlir-import-onnx`, and lower the result to TOSA or linalg with `torch-mlir-opt`";
const PYTORCH: &str = "a PyTorch file, not MLIR; load the model in Python, and call \
    `tosac.export(model, inputs, \"model.mlir\")`";
const NUMPY: &str = "a NumPy array, not a program; name the MLIR file first, and give arrays \
    with --input";
const WEIGHTS: &str = "a file of weights alone, not a program; load them into the model, and \
    export that as TOSA";
const SAFETENSORS: &str = "a safetensors file, which holds weights but no program; export the \
    model as TOSA, or name the folder if this is part of a bundle";
const ARCHIVE: &str = "a compressed file; unpack it first";
const POINTER: &str = "a Git LFS pointer, not the model itself; fetch that with `git lfs pull`";
const JSON: &str = "JSON, not MLIR; if it is a TOSA graph, convert it with tosa-tools' \
    `tosa-translate --deserialize-json`, and if it is a bundle's manifest, name the folder";
const SPIRV: &str = "SPIR-V, not MLIR; `tosac disasm` reads it";
const GENERATED: &str = "GPU source or PTX, not MLIR; if it is a bundle's, name the folder";
const MANGLED: &str = "MLIR bytecode that was saved as text, as PowerShell's `>` does, which \
    destroys it; write it again with the tool's own -o";

/// Whether it is a safetensors file with a program in its metadata.
pub fn is_packed(file: &[u8]) -> bool {
    file.get(8..).is_some_and(|header| header.starts_with(br#"{"__metadata__":{"tosac.program":"#))
}

/// Refuses a file that is not MLIR's text. `text` is the [decoded](crate::decode) `file`.
pub fn check_format(name: &str, file: &[u8], text: &[u8]) -> Result<()> {
    if text.trim_ascii_start().is_empty() {
        return Err(Error::invalid("the file is empty; did the step that writes it fail?"));
    }
    let [raw, head] = [file, text].map(|all| &all[..all.len().min(HEAD_LENGTH)]);
    let is_binary = head.iter().any(|byte| (..b'\t').contains(byte));
    let named = || by_extension(Path::new(name).extension()?.to_str()?).filter(|_| is_binary);
    if let Some(format) = by_content(raw).or_else(|| by_content(head)).or_else(named) {
        return Err(Error::unsupported(format!("this is {format}")));
    }
    if let Some(at) = memchr::memchr(0, head) {
        return Err(zero_byte().or_at(head, at));
    }
    check_start(text)
}

/// A script that prints a program may print warnings first, and a web page puts it in a fence.
fn check_start(file: &[u8]) -> Result<()> {
    let mut lexer = Lexer { text: file, at: 0 };
    let (first, second) = (lexer.token(), lexer.token());
    let may_be_mlir = match first.kind {
        Kind::Word => first.is("module") || (first.text.contains(&b'.') && !second.is(":")),
        Kind::Mark => !first.text.is_ascii() || first.is("{-#"),
        kind => kind != Kind::Number,
    };
    if may_be_mlir {
        return Ok(());
    }
    let starts = ["module ", "func.func ", "\"builtin.module\"", "#loc", "#map"];
    let is_start = |line: &[u8]| starts.iter().any(|start| line.starts_with(start.as_bytes()));
    let lines = file[..file.len().min(MAX_PREAMBLE)].split(|byte| *byte == b'\n');
    let Some(skipped) = lines.into_iter().position(is_start) else { return Ok(()) };
    let line = skipped + 1;
    let message = format!(
        "this is not MLIR; delete what stands above the program, which starts on line {line}"
    );
    Err(Error::invalid(message).or_at(file, first.start))
}

pub(crate) fn zero_byte() -> Error {
    Error::invalid(format!(
        "a zero byte; this is not MLIR text, or it is in another encoding, such as UTF-32, or all \
         or a part of it is in UTF-16 with no mark; {CURE}"
    ))
}

fn by_content(head: &[u8]) -> Option<&'static str> {
    let has = |part: &str| memmem::find(head, part.as_bytes()).is_some();
    let after_brace = head.trim_ascii_start().strip_prefix(b"{");
    Some(match head {
        [_, _, _, 0, b'T', b'F', b'L', b'3', ..] => TFLITE,
        [_, _, _, 0, b'T', b'O', b'S', b'A', ..] => FLATBUFFER,
        [b'P', b'K', 3, 4, ..] if has(".pkl") || has("/data/") || has("archive_format") => PYTORCH,
        [b'P', b'K', 3, 4, ..] if has(".npy") => NUMPY,
        // A pickle, as `torch.save` once wrote.
        [0x80, 2..=5, ..] => PYTORCH,
        // A protocol buffer: the version, then a producer, a domain, a graph or a set of operators.
        [0x08, 1..=32, 0x12 | 0x1A | 0x22 | 0x28 | 0x32 | 0x3A | 0x42, ..] => ONNX,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => NUMPY,
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => SAFETENSORS,
        [b'G', b'G', b'U', b'F', ..] | [0x89, b'H', b'D', b'F', ..] => WEIGHTS,
        [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..] | [0xFD, b'7', b'z', ..] => ARCHIVE,
        [0x03, 0x02, 0x23, 0x07, ..] => SPIRV,
        [b'M', b'L', 0x80.. | b'?', ..] if has("MLIR") => MANGLED,
        _ if head.starts_with(b"version https://git-lfs") => POINTER,
        _ if ["\n.target sm_", "\n#include <"].into_iter().any(has) => GENERATED,
        _ if after_brace.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"")) => JSON,
        _ => return None,
    })
}

fn by_extension(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "tflite" => TFLITE,
        "tosa" => FLATBUFFER,
        "onnx" => ONNX,
        "pt" | "pt2" | "pth" => PYTORCH,
        "zip" => ARCHIVE,
        _ => return None,
    })
}
