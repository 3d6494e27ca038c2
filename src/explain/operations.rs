//! Reads the source operations, and the values that pass between them.

use std::collections::HashMap;

use melior::ir::Module;
use tosac_report::{Fate, Operation};

use crate::error::{Diagnostic, ErrorKind, Result};
use crate::graph::scalar::ElementExt;
use crate::mlir::read::entry;
use crate::mlir::{BlockRef, Op, Value, collect_errors, describe_tensor};
use crate::session::Session;
use crate::source::Source;

#[derive(Default)]
pub struct Found {
    /// Those that fusion decides about are `Fate::Computed` so far.
    pub operations: Vec<Operation>,
    /// For each, whether its results are only sizes, scalars or single integers.
    pub is_scalar: Vec<bool>,
    /// For each of the module's descendants, the operation that it is or is part of.
    pub owners: Vec<Option<usize>>,
}

/// `text` is the module as it prints.
pub fn read<'c>(
    session: &Session<'c>,
    source: &Source,
    module: Op<'c>,
    text: &str,
) -> Result<Found> {
    // Parsing it again tells on which line each operation is printed.
    let parse = || Module::parse(session.context, text);
    let printed = collect_errors(session.context, ErrorKind::Internal, parse).ok();
    let line = |op: Op| Some(op.place().filter(|place| place.file.is_none())?.line);
    let lines = printed.iter().flat_map(|printed| Op::of(printed).descendants()).map(line);
    let mut reader = Reader {
        session,
        source,
        lines: lines.collect(),
        found: Found::default(),
        givers: HashMap::new(),
    };

    let function = entry(module)?;
    for op in module.children() {
        reader.found.owners.push(None);
        if op != function {
            reader.found.owners.extend(op.descendants().iter().map(|_| None));
            continue;
        }
        let body = function.blocks()[0];
        for (number, arg) in body.args().into_iter().enumerate() {
            let input = reader.add(format!("input {number}"), &[arg], Fate::Input);
            reader.givers.insert(arg, input);
        }
        reader.block(body, None);
    }
    Ok(reader.found)
}

struct Reader<'a, 'c> {
    session: &'a Session<'c>,
    source: &'a Source,
    /// For each of the module's descendants.
    lines: Vec<Option<usize>>,
    found: Found,
    givers: HashMap<Value<'c>, usize>,
}

impl<'c> Reader<'_, 'c> {
    fn block(&mut self, block: BlockRef<'c>, inside: Option<[usize; 2]>) {
        for op in block.ops() {
            if op.is("func.return") {
                for (position, value) in op.operands().into_iter().enumerate() {
                    let number = self.add(format!("output {position}"), &[value], Fate::Output);
                    self.describe(number, op, &[value], inside);
                }
                self.found.owners.push(None);
                continue;
            }
            let fate = fate(&op.name());
            let number = self.add(op.name(), &op.results(), fate);
            // The body of a `linalg.generic` is part of it, and may use values from outside.
            let parts = if fate == Fate::Control { Vec::new() } else { op.descendants() };
            let operands: Vec<_> = [op].iter().chain(&parts).flat_map(|it| it.operands()).collect();
            self.describe(number, op, &operands, inside);
            if op.is("linalg.generic") {
                let body = parts.iter().filter(|part| !part.is("linalg.yield"));
                self.found.operations[number].body = body.map(|part| part.name()).collect();
            }
            self.found.owners.extend(vec![Some(number); 1 + parts.len()]);
            self.givers.extend(op.results().into_iter().map(|value| (value, number)));
            if fate == Fate::Control {
                // An `scf.for` has a body but no test.
                for (region, inner) in (usize::from(op.is("scf.for"))..).zip(op.blocks()) {
                    self.givers.extend(inner.args().into_iter().map(|value| (value, number)));
                    self.block(inner, Some([number, region]));
                }
            }
        }
    }

    fn add(&mut self, name: String, values: &[Value], fate: Fate) -> usize {
        let types: Vec<String> = values.iter().map(|value| value.ty().to_string()).collect();
        let is_scalar = |(value, text): (&Value, &String)| {
            let ty = describe_tensor(value.ty());
            !text.starts_with("tensor<")
                || ty.is_ok_and(|ty| ty.count() == 1 && !ty.element.is_float())
        };
        self.found.is_scalar.push(values.iter().zip(&types).all(is_scalar));
        self.found.operations.push(Operation {
            name,
            body: Vec::new(),
            place: None,
            origin: None,
            listed_at: None,
            types,
            operands: Vec::new(),
            inside: None,
            fate,
        });
        self.found.operations.len() - 1
    }

    /// `op` must be the next of the module's descendants.
    fn describe(
        &mut self,
        number: usize,
        op: Op,
        operands: &[Value<'c>],
        inside: Option<[usize; 2]>,
    ) {
        let operation = &mut self.found.operations[number];
        operation.inside = inside;
        operation.operands =
            operands.iter().filter_map(|it| self.givers.get(it)).copied().collect();
        operation.listed_at = self.lines.get(self.found.owners.len()).copied().flatten();
        // The place that a note on it would have.
        let note = Diagnostic::note("", op.place());
        let note = self.session.lifted.locate(vec![note], self.source).remove(0);
        operation.place = note.line().zip(note.column()).map(Into::into);
        operation.origin = Some(note.message().trim().into()).filter(|it: &String| !it.is_empty());
    }
}

fn fate(name: &str) -> Fate {
    match name {
        "tosa.const" | "tosa.const_shape" | "arith.constant" | "tensor.empty" => Fate::Constant,
        "ml_program.global_load_const" => Fate::Constant,
        "tosa.variable_read" | "tosa.variable_write" => Fate::Variable,
        "tosa.while_loop" | "tosa.cond_if" | "scf.while" | "scf.for" | "scf.if" => Fate::Control,
        "tosa.yield" | "scf.yield" | "scf.condition" => Fate::Yield,
        _ => Fate::Computed,
    }
}
