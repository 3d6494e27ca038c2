//! The C interface to tosac's compiler. The library also has all of `tosac-c`, whose `include/tosac.h`
//! declares and documents both.

mod options;

use std::ffi::c_char;

use options::Options;
use tosac::{Diagnostic, ErrorKind, Source};
use tosac_c::arguments::{self, Place, array, create, given};
use tosac_c::bundle::Bundle;
use tosac_c::error::{Error, Kind, Message, Status, guard};

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_compile_text(
    name: *const c_char,
    text: *const u8,
    size: usize,
    options: Option<&Options>,
    bundle: Place<Bundle>,
) -> Status {
    let compile = || {
        // SAFETY: the header asks for a name, and for that many bytes.
        let (name, text) = unsafe { (arguments::text("name", name)?, array("text", text, size)?) };
        let (options, mut copy) = (given("options", options)?, Vec::new());
        copy.try_reserve_exact(size).map_err(|_| {
            Error::new(Kind::OutOfMemory, format!("no host memory for {size} bytes of `text`"))
        })?;
        copy.extend_from_slice(text);
        compile(&Source::from_text(name, copy), options)
    };
    guard(|| create("bundle", bundle, compile))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_compile_file(
    path: *const c_char,
    options: Option<&Options>,
    bundle: Place<Bundle>,
) -> Status {
    let compile = || {
        // SAFETY: the header asks for text.
        let (path, options) =
            (unsafe { arguments::path("path", path) }?, given("options", options)?);
        compile(&Source::open(path).map_err(refusal)?, options)
    };
    guard(|| create("bundle", bundle, compile))
}

fn compile(source: &Source, options: &Options) -> Result<Bundle, Error> {
    let output = match &options.cache {
        Some(cache) => cache.compile(source, &options.settled()?),
        None => tosac::compile(source, &options.settled()?),
    };
    output.map(|output| Bundle::new(output.value, &messages(&output.notes))).map_err(refusal)
}

fn refusal(error: tosac::Error) -> Error {
    Error::with_diagnostics(kind(error.kind()), error.to_string(), &messages(error.diagnostics()))
}

fn messages(diagnostics: &[Diagnostic]) -> Vec<Message> {
    let message = |diagnostic: &Diagnostic| Message {
        kind: diagnostic.kind().map_or(Kind::Ok, kind),
        message: diagnostic.message().into(),
        text: diagnostic.to_string(),
        file: diagnostic.file().map(String::from),
        line: diagnostic.line().unwrap_or(0),
        column: diagnostic.column().unwrap_or(0),
    };
    diagnostics.iter().map(message).collect()
}

fn kind(kind: ErrorKind) -> Kind {
    match kind {
        ErrorKind::Invalid => Kind::Invalid,
        ErrorKind::Unsupported => Kind::Unsupported,
        ErrorKind::OverLimit => Kind::OverLimit,
        ErrorKind::Usage => Kind::Usage,
        _ => Kind::Internal,
    }
}
