//! Narrows f64 to f32, and refuses what is left on a target that has no f64.

use super::narrowable::{compared_with_rounded, narrowable};
use crate::error::{Diagnostic, Error, Result};
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::{Aggregate, Operation, Scan};
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::graph::weights::{Bytes, Weights};
use crate::graph::{Graph, TensorId, TensorType};
use crate::mlir::read::{entry, read_function};
use crate::mlir::write::{SIGNATURE, STATE};
use crate::mlir::{Attr, Builder, Op, describe_tensor, function_types};
use crate::options::Target;
use crate::session::Session;

#[derive(Clone, Copy, PartialEq)]
enum Narrowing {
    /// Of the tensors that `narrowable` finds.
    Faithful,
    /// Of all, as the user asked.
    Forced,
}

pub fn narrow_f64<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    if session.options.narrow_f64 {
        return narrow_all(session, module);
    }
    if session.options.keep_f64 {
        return Ok(());
    }
    session.rewrite_if(module, |graph| {
        let weights = &mut *session.weights.borrow_mut();
        // An error that is merely within f32's tolerance is worth it only where there is no f64.
        let found = narrowable(graph, weights, !session.machine.has_f64);
        if let Some(origin) = found.variance.and_then(|id| graph.tensors[id].origins.first()) {
            let message = "a variance in f64, as torch-mlir writes PyTorch's f32 norms, is computed \
                           in f32; --keep-f64 keeps it";
            session.notes.borrow_mut().push(Diagnostic::note(message, origin.place.clone()));
        }
        for id in graph.tensors.ids().filter(|id| found.tensors.contains(id)) {
            Narrowing::Faithful.tensor(graph, weights, id);
        }
        !found.tensors.is_empty()
    })
}

/// Arguments, results and variables too.
fn narrow_all<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let b = Builder::before(session.context, function);
    if let Some((inputs, outputs)) =
        function.attr(SIGNATURE).and_then(|ty| function_types(ty.as_type()?))
    {
        let narrowed = |ty| match describe_tensor(ty) {
            Ok(wide) if wide.element == Element::F64 => b.ty(&in_f32(&wide)),
            _ => ty,
        };
        let [inputs, outputs] =
            [inputs, outputs].map(|types| types.into_iter().map(narrowed).collect::<Vec<_>>());
        function.set_attr(SIGNATURE, b.function_type(&inputs, &outputs));
    }
    session.rewrite(module, |graph| {
        let weights = &mut *session.weights.borrow_mut();
        if let Some(state) = function.attr(STATE).and_then(Attr::list) {
            let variables = &graph.body.args[graph.body.args.len().saturating_sub(state.len())..];
            let initial = |(initial, &id): (&Attr<'c>, &TensorId)| {
                let ty = &graph.tensors[id].ty;
                match initial.string().and_then(|name| weights.get(&name)) {
                    Some(data) if ty.element == Element::F64 => {
                        b.string(&weights.intern(&in_f32(ty), Narrowing::Forced.data(&data)))
                    }
                    _ => initial.0,
                }
            };
            let state: Vec<_> = state.iter().zip(variables).map(initial).collect();
            function.set_attr(STATE, b.list(&state));
        }
        let is_of_bits = |(term, element): &(Term, Element)| {
            matches!(term, Term::Apply { op: ScalarOp::Bitcast, .. }) && element.bytes() == 8
        };
        let has_bits = |id: &TensorId| {
            graph.tensors.try_nest(*id).is_some_and(|it| it.terms.iter().any(is_of_bits))
        };
        if let Some(id) = graph.tensors.ids().find(has_bits) {
            let place = graph.tensors[id].origins.first().and_then(|origin| origin.place.clone());
            return Err(Error::unsupported("the bits of an f64 under --narrow-f64").or_at(place));
        }
        graph.tensors.ids().for_each(|id| Narrowing::Forced.tensor(graph, weights, id));
        Ok(())
    })
}

fn in_f32(ty: &TensorType) -> TensorType {
    TensorType { element: Element::F32, shape: ty.shape.clone() }
}

impl Narrowing {
    fn tensor(self, graph: &mut Graph, weights: &mut Weights, id: TensorId) {
        if let Some(nest) = graph.tensors.try_nest(id) {
            graph.tensors.set_nest(id, self.nest(&nest));
        } else if graph.tensors[id].ty.element == Element::F64 {
            let data = graph.tensors.data(id, weights);
            let tensor = &mut graph.tensors[id];
            tensor.ty.element = Element::F32;
            if let Some(data) = data {
                tensor.definition = weights.define(&tensor.ty, self.data(&data));
            }
        }
    }

    fn nest(self, wide: &Nest) -> Nest {
        let mut nest = wide.clone();
        for (term, element) in &mut nest.terms {
            match term {
                Term::Constant(value) if *element == Element::F64 => {
                    *value = Scalar::float(Element::F32, self.number(value.as_float()).into());
                }
                Term::Apply { op, args } if self == Narrowing::Faithful => {
                    *term = compared_with_rounded(wide, *op, args).unwrap_or(term.clone());
                }
                _ => {}
            }
            if *element == Element::F64 {
                *element = Element::F32;
            }
        }
        if let Operation::Aggregate(Aggregate { combiner, .. })
        | Operation::Scan(Scan { combiner, .. }) = &mut nest.operation
        {
            combiner.body = self.nest(&combiner.body).into();
            for value in combiner.identity.iter_mut().filter(|it| it.element == Element::F64) {
                *value = Scalar::float(Element::F32, self.number(value.as_float()).into());
            }
        }
        // Rebuilding drops the casts that now do nothing.
        nest.rebuilt()
    }

    fn data(self, data: &Bytes) -> Bytes {
        let values = data.as_chunks().0.iter().map(|bytes| self.number(f64::from_le_bytes(*bytes)));
        values.flat_map(f32::to_le_bytes).collect::<Vec<u8>>().into()
    }

    /// Where anything may follow, a finite constant stays finite: `0 * -1e308` must not become NaN.
    fn number(self, value: f64) -> f32 {
        match self == Narrowing::Forced && value.is_finite() {
            true => (value as f32).clamp(f32::MIN, f32::MAX),
            false => value as f32,
        }
    }
}

/// Refuses the first operation that computes in f64, if the target has none.
pub fn check_f64<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    if session.machine.has_f64 {
        return Ok(());
    }
    let graph = read_function(entry(module)?)?;
    let mut origins = Vec::new();
    graph.body.walk(&mut |step| {
        let is_wide =
            step.as_nest().is_some_and(|id| graph.tensors.nest(id).computes_in(Element::F64));
        origins.extend(is_wide.then(|| graph.tensors[step.results[0]].origins.first()));
    });
    if origins.is_empty() {
        return Ok(());
    }
    let place = origins.into_iter().flatten().next().and_then(|origin| origin.place.clone());
    let (target, arch) = (session.options.target, &session.machine.arch);
    let message = format!(
        "f64, which {} does not have; --narrow-f64 computes it in f32 instead",
        if target == Target::Spirv { arch } else { target.name() }
    );
    Err(Error::unsupported(message).or_at(place.or(entry(module)?.place())))
}
