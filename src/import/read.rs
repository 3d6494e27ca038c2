//! From a source to a parsed module.

use std::borrow::Cow;

use melior::Context;
use melior::ir::{Location, Module};
use tosac_text::{
    Clues, Mention, Position, bytecode, check_format, decode, is_packed, scan, with_line_feeds,
};

use super::supported::refusals;
use super::{OPERATIONS, ORIGIN, packed};
use crate::error::{Diagnostic, Error, ErrorKind, Place, Result};
use crate::lifted::{Lifted, Text, Translation};
use crate::lower;
use crate::mlir::{Attr, Op, collect_errors};
use crate::session::Clock;
use crate::source::Source;

/// Parses the source, or its translation. Even if that fails, `lifted` then leads from its places to the user's file.
pub fn read<'c>(
    context: &'c Context,
    source: &Source,
    translation: Option<Translation>,
    lifted: &mut Lifted,
    clock: &Clock,
) -> Result<Module<'c>> {
    clock.begin("read weights");
    let (file, mut borrowed) = (source.bytes(), "");
    if let Some(Translation { text, blobs }) = translation {
        (lifted.text, lifted.blobs) = (Text::Translation(text), blobs);
    } else if bytecode::is_bytecode(file) {
        let listing = bytecode::list(file, OPERATIONS, &|part| source.release(part))?;
        lifted.blobs = listing.blobs;
        (lifted.text, lifted.origins) = (Text::Listing(listing.text), listing.origins);
    } else if is_packed(file) {
        let (text, blobs) = packed::unpack(source)?;
        (lifted.text, lifted.blobs) = (Text::Decoded(text), blobs);
    } else {
        let mut decoded = decode(file);
        decoded.text = with_line_feeds(decoded.text);
        let checked = check_format(source.name(), file, decoded.text.as_bytes());
        let checked = checked.and_then(|()| decoded.check());
        source.release(0..file.len());
        lifted.text = match decoded.text {
            Cow::Borrowed(text) => {
                borrowed = text;
                Text::After(file.len() - text.len())
            }
            Cow::Owned(text) => Text::Decoded(text),
        };
        checked?;
    }
    let text = match &lifted.text {
        Text::After(_) => borrowed,
        Text::Decoded(text) | Text::Listing(text) | Text::Translation(text) => text,
    };
    let scanned = scan(text, std::mem::take(&mut lifted.blobs), OPERATIONS, &|part| {
        if let Text::After(start) = lifted.text {
            source.release(start + part.start..start + part.end);
        }
    })?;
    lifted.blobs = scanned.blobs;
    lifted.shifts = scanned.shifts;

    clock.begin("parse");
    // Exporters leave attributes and operations of their own dialects; we refuse the latter by name.
    context.set_allow_unregistered_dialects(true);
    let parsed =
        collect_errors(context, ErrorKind::Invalid, || Module::parse(context, &scanned.text));
    if let Ok(module) = &parsed {
        name_origins(context, Op::of(module), lifted);
    }
    let mut clues = scanned.clues;
    // TOSA from before 1.0 has unknown properties too, and another cure.
    let dropped = clues.dropped.take().filter(|_| parsed.is_ok() || clues.outdated.is_none());
    let dropped = dropped.map(|(at, why)| Error::invalid(why).or_at(Some(at.into())));
    match (parsed.map_err(|error| explain(context, error, clues)), dropped) {
        (parsed, None) => parsed,
        (parsed, Some(mut error)) => {
            error.diagnostics.extend(parsed.err().into_iter().flat_map(|more| more.diagnostics));
            Err(error)
        }
    }
}

/// An operation may say what it stands for in the user's model. A call's origin is that of all that it
/// inlines.
fn name_origins<'c>(context: &'c Context, module: Op<'c>, lifted: &mut Lifted) {
    for op in module.descendants() {
        let Some(origin) = op.attr(ORIGIN).and_then(Attr::string) else { continue };
        let (origin, own) = (origin.replace(char::is_control, " "), op.location());
        let named = Location::name(context, &origin, own);
        if op.is("func.call") {
            op.set_location(named);
        } else {
            op.set_location(Location::call_site(own, named));
            op.remove_attr(ORIGIN);
        }
        for place in op.descendants().into_iter().chain([op]).filter_map(Op::place) {
            lifted.origins.insert(place.line, origin.clone());
        }
    }
}

/// MLIR stops at its first error, which may be no more than a sign of another version or dialect.
fn explain(context: &Context, error: Error, clues: Clues) -> Error {
    let line = error.diagnostics[0].line().unwrap_or(0);
    let is_known = |mention: &Mention| context.is_registered_operation(&mention.name);
    let is_supported = |mention: &&Mention| {
        let name = mention.name.as_str();
        lower::handles(name)
            || ["builtin.module", "func.func", "func.call", "ml_program.global"].contains(&name)
            || (name.starts_with("linalg.") && is_known(mention))
    };
    let unsupported: Vec<_> = clues.mentions.iter().filter(|each| !is_supported(each)).collect();
    // One that MLIR can read may be in a function that nothing calls, or be meant for `tosac opt`.
    let stops_mlir = |mention: &&&Mention| match mention.is_type {
        true => mention.position.line == line,
        false => !is_known(mention) && (!mention.is_generic || mention.name.starts_with("tosa.")),
    };
    let outdated = clues.outdated.as_ref().map(|(position, _)| position.line);
    let cause = unsupported.iter().filter(stops_mlir).map(|each| each.position.line);
    let cause = cause.chain(outdated).min();

    let mut errors = Vec::new();
    if cause.is_none_or(|cause| line < cause) || clues.unclosed.is_some() {
        errors.push(error);
    }
    if let Some(line) = clues.unclosed {
        let message = format!("a bracket of line {line} is never closed; was the file cut short?");
        errors.push(Error { diagnostics: vec![Diagnostic::note(message, None)] });
    } else if cause.is_some() {
        let at = |position| Some(Place::from(position));
        errors.extend(clues.outdated.map(|(place, why)| Error::unsupported(why).or_at(at(place))));
        let (types, operations): (Vec<&Mention>, _) = unsupported.iter().partition(|m| m.is_type);
        errors.extend(types.iter().map(|Mention { name, position, .. }| {
            Error::unsupported(format!("the element type {name}")).or_at(at(*position))
        }));
        errors.extend(refusals(operations.iter().map(|m| (m.name.clone(), at(m.position)))));
    }
    Error { diagnostics: errors.into_iter().flat_map(|error| error.diagnostics).collect() }
}

impl From<Position> for Place {
    fn from(Position { line, column }: Position) -> Place {
        Place { file: None, line, column }
    }
}

impl From<tosac_text::Error> for Error {
    fn from(error: tosac_text::Error) -> Error {
        let kind = match error.kind {
            tosac_text::ErrorKind::Invalid => ErrorKind::Invalid,
            tosac_text::ErrorKind::Unsupported => ErrorKind::Unsupported,
            tosac_text::ErrorKind::OverLimit => ErrorKind::OverLimit,
        };
        Error::new(kind, error.message).or_at(error.position.map(Place::from))
    }
}
