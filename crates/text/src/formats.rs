//! Tells the formats of models apart, and the files that are taken for programs by mistake.

use std::path::Path;

use memchr::memmem;

use crate::bytecode::is_bytecode;
use crate::encoding::{CURE, decode};
use crate::error::{Error, Result};
use crate::lex::{Kind, Lexer};

/// How much of a file decides its format.
pub const HEAD_LENGTH: usize = 4096;

/// How far down a program is looked for, in a file that starts with something else.
const MAX_PREAMBLE: usize = 1 << 20;

const JAX_EXPORT: &str =
    "what an export of JAX serializes to; save its `mlir_module_serialized` instead";
const FLATBUFFER: &str = "a damaged file: a .tflite or .tosa model has its kind in bytes 4 to 7";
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

/// A model's format that must be translated before MLIR can read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Onnx,
    Tflite,
    Tosa,
    StableHlo,
}

impl Format {
    /// By the start of the file, or else by the name of one that is binary and no known kind.
    pub fn of(name: &str, file: &[u8]) -> Option<Format> {
        let head = &file[..file.len().min(HEAD_LENGTH)];
        match head {
            [_, _, _, 0, b'T', b'F', b'L', b'3', ..] => return Some(Format::Tflite),
            [_, _, _, 0, b'T', b'O', b'S', b'A', ..] => return Some(Format::Tosa),
            _ if is_packed(head) => return None,
            // A protocol buffer: the version, then a producer, a domain, a graph or a set of operators.
            [0x08, 1..=32, 0x12 | 0x1A | 0x22 | 0x28 | 0x32 | 0x3A | 0x42, ..] => {
                return Some(Format::Onnx);
            }
            _ if is_bytecode(head) => return names_stablehlo(file).then_some(Format::StableHlo),
            _ => {}
        }
        let text = decode(&file[..file.len().min(MAX_PREAMBLE)]).text;
        if !is_binary(text.as_bytes()) {
            return uses_stablehlo(text.as_bytes()).then_some(Format::StableHlo);
        }
        let is_onnx = Path::new(name).extension().is_some_and(|it| it == "onnx");
        (is_onnx && by_content(head).is_none()).then_some(Format::Onnx)
    }
}

fn is_binary(text: &[u8]) -> bool {
    text.iter().take(HEAD_LENGTH).any(|byte| (..b'\t').contains(byte))
}

/// Bytecode has its producer first, and the names of its dialects among the strings at its end.
fn names_stablehlo(file: &[u8]) -> bool {
    let end = &file[file.len().saturating_sub(MAX_PREAMBLE)..];
    file[..file.len().min(32)].windows(9).any(|it| it == b"StableHLO")
        || [&b"\0stablehlo\0"[..], b"\0chlo\0"].iter().any(|name| memmem::find(end, name).is_some())
}

/// Whether an operation with a result is of its dialects.
fn uses_stablehlo(text: &[u8]) -> bool {
    let mut lexer = Lexer { text, at: 0 };
    let (mut is_result, is_likely) = (false, memmem::find(text, b"hlo.").is_some());
    let mut tokens = std::iter::repeat_with(|| lexer.token()).take_while(|it| it.kind != Kind::End);
    is_likely
        && tokens.any(|token| {
            let has = |dialect: &&str| token.unquoted().starts_with(dialect.as_bytes());
            let goes_on = token.is_any(&["=", ":"]) || token.kind == Kind::Number;
            let is_head = token.text.starts_with(b"%") || (is_result && goes_on);
            let follows_result = std::mem::replace(&mut is_result, is_head);
            follows_result && ["stablehlo.", "chlo."].iter().any(has)
        })
}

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
    let named = || by_extension(Path::new(name).extension()?.to_str()?).filter(|_| is_binary(head));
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
        [b'P', b'K', 3, 4, ..] if has(".pkl") || has("/data/") || has("archive_format") => PYTORCH,
        [b'P', b'K', 3, 4, ..] if has(".npy") => NUMPY,
        // A pickle, as `torch.save` once wrote.
        [0x80, 2..=5, ..] => PYTORCH,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => NUMPY,
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => SAFETENSORS,
        [b'G', b'G', b'U', b'F', ..] | [0x89, b'H', b'D', b'F', ..] => WEIGHTS,
        [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..] | [0xFD, b'7', b'z', ..] => ARCHIVE,
        [0x03, 0x02, 0x23, 0x07, ..] => SPIRV,
        [b'M', b'L', 0x80.. | b'?', ..] if has("MLIR") => MANGLED,
        _ if has("StableHLO_v") && head.contains(&0) => JAX_EXPORT,
        _ if head.starts_with(b"version https://git-lfs") => POINTER,
        _ if ["\n.target sm_", "\n#include <"].into_iter().any(has) => GENERATED,
        _ if after_brace.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"")) => JSON,
        _ => return None,
    })
}

fn by_extension(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "tflite" | "tosa" => FLATBUFFER,
        "pt" | "pt2" | "pth" => PYTORCH,
        "zip" => ARCHIVE,
        _ => return None,
    })
}
