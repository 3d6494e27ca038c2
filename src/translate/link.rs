//! Joins entry functions that were compiled apart. They get one list of kernels, one of weights and
//! one of variables.

use std::collections::{HashMap, HashSet};

use melior::ir::Module;
use tosac_runtime::Tensor;
use tosac_runtime::manifest::{Buffer, Condition, Entry, Manifest, Operand, State, Step};

use super::c_family::identifier;
use super::manifest;
use super::shared_memory::kernels;
use crate::error::{Error, Result};
use crate::mlir::{Attr, Builder, Op};
use crate::session::Session;

/// Returns the manifest of all the entries, and its weights. If there are `others`, `module` is
/// left with nothing but the kernels of all.
pub fn link<'c>(
    session: &Session<'c>,
    module: &Module<'c>,
    others: &[Module<'c>],
    file: &str,
) -> Result<(Manifest, Vec<Tensor>)> {
    let (mut whole, mut weights) = manifest::read(session, Op::of(module), file)?;
    if others.is_empty() {
        return Ok((whole, weights));
    }
    claim_assertions(&mut whole);
    for other in others {
        let (mut part, own) = manifest::read(session, Op::of(other), file)?;
        claim_assertions(&mut part);
        append((&mut whole, &mut weights), (part, own))?;
    }
    let modules = [module].into_iter().chain(others).map(Op::of);
    gather_kernels(session, &whole.entries().into_iter().zip(modules).collect::<Vec<_>>());
    for (kernel, op) in whole.kernels.iter_mut().zip(kernels(Op::of(module))) {
        kernel.name = op.symbol();
    }
    Ok((whole, weights))
}

fn claim_assertions(manifest: &mut Manifest) {
    for variable in manifest.state.iter_mut().filter(|it| !it.assertions.is_empty()) {
        variable.entry = Some(manifest.entry.clone());
    }
}

fn append(
    (whole, weights): (&mut Manifest, &mut Vec<Tensor>),
    (part, own): (Manifest, Vec<Tensor>),
) -> Result<()> {
    let Manifest { entry, inputs, outputs, requirements, workspace_bytes, mut program, .. } = part;
    let (input_names, output_names, narrowed) =
        (part.input_names, part.output_names, part.narrowed);
    let mut numbers = Numbers { first_kernel: whole.kernels.len(), ..Numbers::default() };
    whole.kernels.extend(part.kernels);

    // All entries have one table of weights, in which equal ones have one name.
    let known: HashMap<String, usize> = whole.weights.iter().cloned().zip(0..).collect();
    for (name, weight) in part.weights.into_iter().zip(own) {
        numbers.weights.push(known.get(&name).copied().unwrap_or_else(|| {
            whole.weights.push(name);
            weights.push(weight);
            weights.len() - 1
        }));
    }
    // Each has all the module's variables in their order, and then perhaps one for its assertions.
    for (number, variable) in part.state.into_iter().enumerate() {
        let initial = variable.initial.map(|weight| numbers.weights[weight]);
        let variable = State { initial, ..variable };
        if variable.entry.is_some() {
            numbers.variables.push(whole.state.len());
            whole.state.push(variable);
        } else if whole.state.get(number) == Some(&variable) {
            numbers.variables.push(number);
        } else {
            return Err(Error::internal(format!("the entries disagree on variable {number}")));
        }
    }
    numbers.apply(&mut program);
    let entry = Entry {
        entry,
        inputs,
        outputs,
        input_names,
        output_names,
        narrowed,
        requirements,
        workspace_bytes,
        program,
    };
    whole.other_entries.push(entry);
    Ok(())
}

/// What an entry's own numbers become in the whole.
#[derive(Default)]
struct Numbers {
    first_kernel: usize,
    weights: Vec<usize>,
    variables: Vec<usize>,
}

impl Numbers {
    fn apply(&self, steps: &mut [Step]) {
        let place = |operand: &mut Operand| match &mut operand.buffer {
            Buffer::Weight(number) => *number = self.weights[*number],
            Buffer::State(number) => *number = self.variables[*number],
            Buffer::Input(_) | Buffer::Output(_) | Buffer::Workspace => {}
        };
        for step in steps {
            match step {
                Step::Launch { kernel, operands, .. } => {
                    *kernel += self.first_kernel;
                    operands.iter_mut().for_each(place);
                }
                Step::Copy { from, to, .. } => [from, to].into_iter().for_each(place),
                Step::Read { from, .. } => place(from),
                Step::While { condition, before: first, body: second, .. }
                | Step::If { condition, then: first, otherwise: second } => {
                    if let Condition::Flag(flag) = condition {
                        place(flag);
                    }
                    self.apply(first);
                    self.apply(second);
                }
            }
        }
    }
}

/// Copies all kernels and their helpers into one `gpu.module`, in the first of the modules. Their
/// names now start with their entry's.
fn gather_kernels<'c>(session: &Session<'c>, entries: &[(&str, Op<'c>)]) {
    let (old, mut taken, mut parts) = (entries[0].1.children(), HashSet::new(), Vec::new());
    let b = Builder::at_end(session.context, entries[0].1.blocks()[0]);
    for (entry, module) in entries {
        let containers = module.children_named("gpu.module");
        let (own, mut names) = (containers.into_iter().flat_map(Op::children), HashMap::new());
        let own: Vec<Op> = own.collect();
        for op in &own {
            let mut name = format!("{}_{}", identifier(entry), op.symbol());
            while !taken.insert(name.clone()) {
                name += "x";
            }
            names.insert(op.symbol(), name.clone());
            op.set_attr("sym_name", b.string(&name));
        }
        for call in own.iter().flat_map(|op| op.descendants()).filter(|op| op.is("func.call")) {
            if let Some(name) = call.attr("callee").and_then(|it| names.get(&Attr::string(it)?)) {
                call.set_attr("callee", b.symbol(name));
            }
        }
        parts.extend(own);
    }
    let container = b.op("gpu.module").attr("sym_name", b.string("kernels")).block(&[]).finish();
    parts.into_iter().for_each(|op| op.copy_to(container.blocks()[0]));
    old.into_iter().for_each(Op::erase);
}
