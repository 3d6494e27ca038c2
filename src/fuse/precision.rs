//! Narrows f64 to f32. torch-mlir writes f64 inside norms and masks where PyTorch computes in f32.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::error::{Diagnostic, Error, Result};
use crate::graph::nest::{Nest, Term};
use crate::graph::read::{entry, read_function};
use crate::graph::scalar::{Element, Scalar};
use crate::graph::{Graph, StepKind, TensorId};
use crate::mlir::Op;
use crate::options::Target;
use crate::session::Session;

pub fn narrow_f64<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    if session.options.keep_f64 {
        return Ok(());
    }
    session.rewrite(module, |graph| {
        let weights = &mut *session.weights.borrow_mut();
        let (live, kept) = (graph.prune(), kept(graph));
        let mut first = None;
        for id in graph.tensors.ids().filter(|id| live.contains(id) && !kept.contains(id)) {
            if let Some(nest) = graph.tensors.try_nest(id) {
                if nest.terms.iter().any(|(_, element)| *element == Element::F64) {
                    first = first.or(graph.tensors[id].origins.first().cloned());
                    graph.tensors.set_nest(id, narrowed(&nest));
                }
            } else if graph.tensors[id].ty.element == Element::F64 {
                let data = graph.tensors.data(id, weights);
                let tensor = &mut graph.tensors[id];
                tensor.ty.element = Element::F32;
                if let Some(data) = data {
                    let values =
                        data.as_chunks().0.iter().map(|bytes| narrow(f64::from_le_bytes(*bytes)));
                    let data = Arc::new(values.flat_map(f32::to_le_bytes).collect());
                    tensor.definition = weights.define(&tensor.ty, data);
                }
            }
        }
        if let Some(origin) = first {
            let message =
                "f64 that reaches no argument or result is computed in f32; --keep-f64 keeps it";
            session.notes.borrow_mut().push(Diagnostic::note(message, origin.place));
        }
        Ok(())
    })
}

/// Refuses the first operation that computes in f64, if the target has none.
pub fn check_f64<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    if session.machine.has_f64 {
        return Ok(());
    }
    let graph = read_function(entry(module)?)?;
    let mut origins = Vec::new();
    graph.body.walk(&mut |step| {
        let is_wide = match step.as_nest().map(|id| graph.tensors.nest(id)) {
            Some(nest) => nest.terms.iter().any(|(_, element)| *element == Element::F64),
            None => {
                step.kind == StepKind::Scatter
                    && graph.tensors[step.results[0]].ty.element == Element::F64
            }
        };
        origins.extend(is_wide.then(|| graph.tensors[step.results[0]].origins.first()));
    });
    if origins.is_empty() {
        return Ok(());
    }
    let place = origins.into_iter().flatten().next().and_then(|origin| origin.place.clone());
    let (target, arch) = (session.options.target, session.machine.arch);
    let message = format!(
        "f64, which {} does not have",
        if target == Target::Spirv { arch } else { target.name() }
    );
    Err(Error::unsupported(message).or_at(place.or(entry(module)?.place())))
}

/// The f64 tensors that a chain of f64 values joins to an argument or result, and their users.
fn kept(graph: &Graph) -> HashSet<TensorId> {
    let is_wide = |id: &TensorId| graph.tensors[*id].ty.element == Element::F64;
    let mut neighbours: HashMap<TensorId, Vec<TensorId>> = HashMap::new();
    let mut readers = Vec::new();
    graph.body.walk(&mut |step| {
        let inner = step.blocks.iter().flat_map(|block| block.args.iter().chain(&block.results));
        let mut touched: Vec<TensorId> =
            inner.chain(&step.operands).chain(&step.results).copied().collect();
        if let Some(id) = step.as_nest() {
            touched.extend(graph.tensors.nest(id).loads().map(|(tensor, _)| tensor));
        }
        touched.retain(is_wide);
        readers.extend(step.as_nest().zip(touched.first().copied()));
        for pair in touched.windows(2) {
            neighbours.entry(pair[0]).or_default().push(pair[1]);
            neighbours.entry(pair[1]).or_default().push(pair[0]);
        }
    });
    let mut pending: Vec<TensorId> =
        graph.body.args.iter().chain(&graph.body.results).copied().filter(is_wide).collect();
    let mut kept = HashSet::new();
    while let Some(id) = pending.pop() {
        if kept.insert(id) {
            pending.extend(neighbours.remove(&id).unwrap_or_default());
        }
    }
    readers.retain(|(_, wide)| kept.contains(wide));
    kept.extend(readers.into_iter().map(|(nest, _)| nest));
    kept
}

/// A finite constant stays finite: a mask of `0 * -1e308` must not become NaN.
fn narrow(value: f64) -> f32 {
    if value.is_finite() { (value as f32).clamp(f32::MIN, f32::MAX) } else { value as f32 }
}

fn narrowed(nest: &Nest) -> Nest {
    let mut nest = nest.clone();
    for (term, element) in nest.terms.iter_mut().filter(|(_, element)| *element == Element::F64) {
        *element = Element::F32;
        if let Term::Constant(value) = term {
            *value = Scalar::float(Element::F32, narrow(value.as_float()).into());
        }
    }
    // Rebuilding drops the casts that now do nothing.
    nest.rebuilt()
}
