//! The combiner of a reduce, a scan or an update: one with a name, or a function of the program.

use std::collections::HashMap;

use super::custom::Options;
use super::{Lowering, by_type, computed, is_ours, widen};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::graph::{Definition, Step, TensorId, TensorType};
use crate::mlir::read::{only_block, signless_type};
use crate::mlir::{Attr, Op, Value, declared};

/// The attribute that names the function.
pub const COMBINER: &str = "tosac.combiner";

/// A thread holds several of each value, and has the combiner's code many times.
const MOST_VALUES: usize = 8;
const MOST_OPERATIONS: usize = 100;

fn function_of(op: Op) -> Option<Op> {
    let name = op.attr(COMBINER).filter(|_| is_ours(op)).and_then(Attr::string)?;
    let module = std::iter::successors(Some(op), |op| op.parent()).last()?;
    module.children_named("func.func").into_iter().find(|it| it.symbol() == name)
}

/// The functions that are combiners in this one.
pub fn named_in(function: Op) -> Vec<Op> {
    let found = function.descendants().into_iter().filter_map(function_of);
    found.map(|it| (it.symbol(), it)).collect::<HashMap<_, _>>().into_values().collect()
}

impl Lowering<'_, '_> {
    /// The operation that `combiner=` names, for the elements of the first operand.
    pub(super) fn named_combiner(&self, options: &Options) -> Result<Option<ScalarOp>> {
        let Some(name) = options.value("combiner=") else { return Ok(None) };
        let element = declared(self.op.operand(0).ty())?.element;
        Ok(Some(match name {
            "add" | "mul" if element == Element::I48 => {
                return Err(Error::unsupported(format!("the combiner {name} on i48")));
            }
            "add" if element != Element::I1 => by_type(element, ScalarOp::AddF, ScalarOp::AddI),
            "mul" if element != Element::I1 => by_type(element, ScalarOp::MulF, ScalarOp::MulI),
            "max" | "add" => self.extreme(true, element),
            "min" | "mul" => self.extreme(false, element),
            _ => {
                return Err(self.invalid(&format!(
                    "no combiner is called '{name}'; choose add, mul, min or max"
                )));
            }
        }))
    }

    /// It takes 16-bit floats widened. With a function, the operands are the values and then their identities.
    pub(super) fn combiner(&mut self, options: &Options) -> Result<Combiner> {
        match (self.named_combiner(options)?, self.op.attr(COMBINER)) {
            (Some(op), None) => {
                self.require(self.inputs.len() == 1, "with 'combiner=' it takes one operand")?;
                Ok(Combiner::simple(op, computed(self.element(self.inputs[0])))
                    .expect("each has an identity"))
            }
            (None, Some(_)) => self.own_combiner(),
            _ => {
                Err(self
                    .invalid(&format!("it needs either 'combiner=' or the attribute {COMBINER}")))
            }
        }
    }

    fn own_combiner(&mut self) -> Result<Combiner> {
        let function = function_of(self.op)
            .ok_or_else(|| self.invalid(&format!("{COMBINER} names no function")))?;
        let (inputs, count, inside) =
            (self.inputs.clone(), self.inputs.len() / 2, function.descendants());
        self.require(
            inputs.len() == 2 * count,
            "its operands must be values, and then an identity for each",
        )?;
        if count > MOST_VALUES || inside.len() > MOST_OPERATIONS {
            return Err(Error::over_limit(format!(
                "a combiner of over {MOST_VALUES} values or {MOST_OPERATIONS} operations"
            )));
        }
        let identity =
            (0..count).map(|i| self.identity(inputs[count + i], self.element(inputs[i])));
        let identity = identity.collect::<Result<Vec<Scalar>>>()?;
        let has_effects =
            |op: &Op| is_ours(*op) || op.is("cf.assert") || op.name().starts_with("tosa.variable");
        let refusal = || Error::unsupported("a combiner that is not arithmetic on single elements");
        if let Some(op) = inside.into_iter().find(|op| has_effects(op) || !op.blocks().is_empty()) {
            return Err(refusal().or_at(op.place()));
        }

        let (block, elements): (_, Vec<Element>) =
            (only_block(function)?, inputs[..count].iter().map(|&id| self.element(id)).collect());
        let single = |&element: &Element| TensorType { element, shape: Vec::new() };
        let mut given = |ty| self.reader.tensors.add(ty, Definition::Given, Vec::new());
        let args: Vec<TensorId> =
            elements.iter().chain(&elements).map(|it| given(single(it))).collect();
        let signature = "its combiner must take one of each value, twice, and give one of each";
        let is_declared = |(arg, &id): (Value, &TensorId)| {
            signless_type(arg).is_ok_and(|ty| ty == self.tensors()[id].ty)
        };
        self.require(
            block.args().len() == args.len()
                && block.args().into_iter().zip(&args).all(is_declared),
            signature,
        )?;
        let outer = std::mem::take(&mut self.steps);
        let results = self.inline(block, &args)?;
        let steps = std::mem::replace(&mut self.steps, outer);
        self.inputs = inputs;
        let types = results.iter().map(|&id| self.tensors()[id].ty.clone());
        self.require(types.eq(elements.iter().map(single)), signature)?;

        let combiner = Combiner::new(identity, |body, earlier, later| {
            let given = earlier.iter().chain(later).zip(&args);
            let known =
                given.map(|(&term, &id)| (id, body.convert(term, self.element(id)))).collect();
            self.merged(body, known, &steps, &results)
        });
        Some(combiner)
            .filter(Combiner::is_well_formed)
            .ok_or_else(|| refusal().or_at(function.place()))
    }

    fn identity(&self, id: TensorId, element: Element) -> Result<Scalar> {
        let (mut body, ty) = (Body::default(), &self.tensors()[id].ty);
        let value = self.load(&mut body, id, &vec![Index::from(0); ty.shape.len()]);
        let value = widen(&mut body, value);
        let value = body.as_constant(value).filter(|_| ty.count() == 1 && ty.element == element);
        value.ok_or_else(|| {
            self.invalid("an identity must be a constant of one element, of its value's type")
        })
    }

    /// The `results` of the steps, as terms. A tensor that is no map of one element stays a load.
    fn merged(
        &self,
        body: &mut Body,
        mut known: HashMap<TensorId, TermId>,
        steps: &[Step],
        results: &[TensorId],
    ) -> Vec<TermId> {
        let value =
            |known: &HashMap<TensorId, TermId>, body: &mut Body, id: TensorId, at: &[Index]| {
                known.get(&id).copied().unwrap_or_else(|| self.load(body, id, at))
            };
        for id in steps.iter().filter_map(Step::as_nest) {
            let nest = self.tensors().nest(id);
            if nest.is_map() && nest.shape.iter().all(|size| *size == 1) {
                let point = Index::loops(&nest.shape);
                let term =
                    body.copy(&nest, &point, &mut |body, id, at, _| value(&known, body, id, &at));
                known.insert(id, term);
            }
        }
        let result = |&id: &TensorId| {
            let term = value(&known, body, id, &[]);
            widen(body, term)
        };
        results.iter().map(result).collect()
    }
}
