//! Variables: state that lasts between calls. Each becomes one more argument and result of the
//! function, and of every loop or branch that writes it.

use super::Lowering;
use crate::error::{Error, Result};
use crate::graph::scalar::ElementExt;
use crate::graph::{Definition, TensorId, TensorType};
use crate::mlir::{Attr, Dense, Op, describe_element, describe_shape};

pub const OPERATIONS: [&str; 3] = ["tosa.variable", "tosa.variable_read", "tosa.variable_write"];

/// How many bytes of initial values are spelled out from splats, in all.
const SPLAT_BYTES_LIMIT: i64 = 1 << 28;

pub struct Variable {
    /// The one that keeps a failed assertion has none.
    name: Option<String>,
    pub argument: TensorId,
    pub current: TensorId,
    /// The weight that it starts as; zeros if there is none.
    pub initial: Option<String>,
    splat_bytes: i64,
}

impl<'c> Lowering<'_, 'c> {
    pub(super) fn declare_variable(&mut self, op: Op<'c>) -> Result<()> {
        let element = op.get("type", Attr::as_type)?;
        let element = describe_element(element)
            .ok_or_else(|| Error::unsupported(format!("a variable of {element}")))?;
        let declared = describe_shape(element, op.get("var_shape", super::shapes::constant)?)?;
        let mut splat_bytes = 0;
        let data = match op.attr("initial_value").map(Attr::dense) {
            None => None,
            Some(Some(Dense::Splat(value))) if value.as_int() == 0 => None,
            Some(Some(Dense::Splat(value))) => {
                splat_bytes = declared.bytes().fixed();
                if self.variables.iter().map(|each| each.splat_bytes).sum::<i64>() + splat_bytes
                    > SPLAT_BYTES_LIMIT
                {
                    let limit = SPLAT_BYTES_LIMIT >> 20;
                    let message = format!("variables start as more than {limit} MiB of splats");
                    return Err(Error::over_limit(message));
                }
                let mut one = Vec::new();
                value.append_to(&mut one);
                Some(one.repeat(declared.count().fixed() as usize).into())
            }
            Some(Some(Dense::Bytes(data))) => Some(data.into()),
            Some(Some(Dense::Resource(name))) => {
                Some(self.session.lifted.resource(&name, &declared)?)
            }
            Some(_) => return Err(Error::unsupported("this initial value of a variable")),
        };
        if data.as_ref().is_some_and(|data| data.len() as i64 != declared.bytes().fixed()) {
            return Err(Error::invalid("a variable's initial value must be of its type"));
        }
        let ty = TensorType { element: element.signless(), ..declared };
        let initial = data.map(|data| self.session.weights.borrow_mut().intern(&ty, data));
        self.add_variable(Some(op.symbol()), ty, initial, splat_bytes);
        Ok(())
    }

    pub(super) fn add_variable(
        &mut self,
        name: Option<String>,
        ty: TensorType,
        initial: Option<String>,
        splat_bytes: i64,
    ) {
        let argument = self.reader.tensors.add(ty, Definition::Given, Vec::new());
        self.variables.push(Variable { name, argument, current: argument, initial, splat_bytes });
    }

    /// Lowers a read or a write, and returns its results.
    pub(super) fn access_variable(&mut self) -> Result<Vec<TensorId>> {
        let position = self
            .variable_of(self.op)
            .ok_or_else(|| self.invalid("no such variable is declared"))?;
        let current = self.variables[position].current;
        let Some(&value) = self.inputs.first() else { return Ok(vec![current]) };
        let ty = self.tensors()[current].ty.clone();
        self.variables[position].current =
            self.conform(value, &ty, "the variable has another type")?;
        Ok(Vec::new())
    }

    fn variable_of(&self, access: Op) -> Option<usize> {
        let name = access.attr("name")?.string()?;
        self.variables.iter().position(|variable| variable.name.as_ref() == Some(&name))
    }

    /// The positions of the variables that are written somewhere inside `op`.
    pub(super) fn written_in(&self, op: Op<'c>) -> Vec<usize> {
        if self.variables.is_empty() {
            return Vec::new();
        }
        let target = |inner: Op<'c>| match inner.is("tosa.variable_write") {
            true => self.variable_of(inner),
            false => self.assertions.variable.filter(|_| self.is_checked_on_device(inner)),
        };
        let mut written: Vec<usize> = op.descendants().into_iter().filter_map(target).collect();
        written.sort_unstable();
        written.dedup();
        written
    }

    pub(super) fn values_of(&self, variables: &[usize]) -> Vec<TensorId> {
        variables.iter().map(|&position| self.variables[position].current).collect()
    }

    /// Gives the variables the last of `values`, and returns the others.
    pub(super) fn assign(&mut self, variables: &[usize], values: &[TensorId]) -> Vec<TensorId> {
        let (others, assigned) = values.split_at(values.len() - variables.len());
        for (&position, &value) in variables.iter().zip(assigned) {
            self.variables[position].current = value;
        }
        others.to_vec()
    }
}

#[cfg(test)]
mod tests;
