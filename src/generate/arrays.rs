//! The kernel layer: arrays in a thread's registers, which unrolled loops index.
//!
//! In source an array is a variable. For any other target it is a list of values, so a loop or a branch
//! must be told which arrays it changes.

use super::kernel::Kernel;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::Size;
use crate::mlir::{Ty, Value};

/// Marks an array whose last axis is the lanes of vectors.
pub const VECTORS: &str = "tosac.vectors";

/// Its elements have numbers in row-major order.
#[derive(Clone, Copy)]
pub struct Array(usize);

pub(super) enum Storage<'c> {
    Values(Vec<Option<Value<'c>>>, &'static str),
    Variable(Variable<'c>),
}

#[derive(Clone)]
pub(super) struct Variable<'c> {
    value: Value<'c>,
    shape: Vec<i64>,
    lanes: i64,
    element: Element,
}

fn constant(index: &Index) -> usize {
    index.as_constant().expect("the loop is unrolled") as usize
}

impl Variable<'_> {
    /// Whether these elements are one of its vectors.
    fn is_item(&self, numbers: &[Index]) -> bool {
        let follows = |(lane, number): (i64, &Index)| *number == &numbers[0] + lane;
        (self.lanes > 1 && numbers.len() as i64 == self.lanes)
            && numbers[0].is_multiple_of(self.lanes)
            && (0..).zip(numbers).all(follows)
    }
}

impl<'c> Kernel<'_, 'c> {
    /// Of vectors with so many `lanes`, none of which is set.
    pub fn array(
        &mut self,
        name: &'static str,
        element: Element,
        items: &[i64],
        lanes: i64,
    ) -> Array {
        let shape: Vec<i64> = items.iter().copied().chain([lanes]).filter(|&it| it > 1).collect();
        let storage = if self.machine.keeps_loops {
            let all = self.b.op("memref.alloca").operand_groups(&[&[], &[]]);
            let all = if lanes > 1 { all.attr(VECTORS, self.b.unit()) } else { all };
            let value = all.value(Ty::Array(shape.clone(), element));
            self.name_value(value, name);
            Storage::Variable(Variable { value, shape, lanes, element })
        } else {
            Storage::Values(vec![None; shape.iter().product::<i64>() as usize], name)
        };
        self.arrays.push(storage);
        Array(self.arrays.len() - 1)
    }

    /// Of so many scalars, which start as `value`.
    pub fn filled(&mut self, name: &'static str, count: i64, value: Scalar) -> Array {
        let array = self.array(name, value.element, &[count], 1);
        if value.as_int() == 0 {
            self.clear(array, value.element);
        } else {
            let value = self.scalar(value);
            self.unroll(count, |k, number| k.set(array, number, value));
        }
        array
    }

    /// Of one scalar, whose number is 0.
    pub fn variable(&mut self, name: &'static str, element: Element, start: Value<'c>) -> Array {
        let array = self.array(name, element, &[], 1);
        self.set(array, &0.into(), start);
        array
    }

    /// Fills a new array with zeros.
    pub fn clear(&mut self, array: Array, element: Element) {
        let zero = Scalar::number(element, 0);
        match self.as_variable(array).filter(|it| !it.shape.is_empty()) {
            Some(variable) => {
                let zeros = self.b.splat(Ty::Vector(variable.shape.clone(), element), zero);
                let (zeros, place) = (self.b.constant(zeros), self.place(&variable, &0.into()));
                self.b.op("vector.store").operands(&[zeros]).operands(&place).finish();
            }
            None => {
                let zeros = vec![self.scalar(zero); self.len(array) as usize];
                self.set_all(array, &0.into(), &zeros);
            }
        }
    }

    pub fn len(&self, array: Array) -> i64 {
        match &self.arrays[array.0] {
            Storage::Values(values, _) => values.len() as i64,
            Storage::Variable(variable) => variable.shape.iter().product(),
        }
    }

    fn as_variable(&self, array: Array) -> Option<Variable<'c>> {
        if let Storage::Variable(it) = &self.arrays[array.0] { Some(it.clone()) } else { None }
    }

    /// The memref, and the subscripts of an element.
    fn place(&mut self, variable: &Variable<'c>, number: &Index) -> Vec<Value<'c>> {
        let subscript = |index: &Index| {
            let value = self.index(index);
            self.subscript(value)
        };
        [variable.value]
            .into_iter()
            .chain(number.unflatten(&variable.shape).iter().map(subscript))
            .collect()
    }

    pub fn get(&mut self, array: Array, number: &Index) -> Value<'c> {
        match &self.arrays[array.0] {
            Storage::Values(values, _) => values[constant(number)].expect("it was set"),
            Storage::Variable(variable) => {
                let (element, place) = (variable.element, self.place(&variable.clone(), number));
                self.b.op("memref.load").operands(&place).value(element)
            }
        }
    }

    pub fn get_all(&mut self, array: Array, numbers: &[Index]) -> Vec<Value<'c>> {
        let Some(variable) = self.as_variable(array).filter(|it| it.is_item(numbers)) else {
            return numbers.iter().map(|number| self.get(array, number)).collect();
        };
        let (place, Variable { element, lanes, .. }) =
            (self.place(&variable, &numbers[0]), variable);
        let item = self.b.op("vector.load").operands(&place).value(Ty::lanes(element, lanes));
        (0..lanes).map(|lane| self.extract(item, &[lane], element)).collect()
    }

    pub fn set(&mut self, array: Array, number: &Index, value: Value<'c>) {
        match &mut self.arrays[array.0] {
            Storage::Values(values, name) => {
                let name = *name;
                values[constant(number)] = Some(value);
                self.name_value(value, name);
            }
            Storage::Variable(variable) => {
                let variable = variable.clone();
                let place = self.place(&variable, number);
                self.b.op("memref.store").operands(&[value]).operands(&place).finish();
            }
        }
    }

    /// Those from the number `first` on.
    pub fn set_all(&mut self, array: Array, first: &Index, values: &[Value<'c>]) {
        let numbers: Vec<Index> = (0..values.len() as i64).map(|lane| first + lane).collect();
        let Some(variable) = self.as_variable(array).filter(|it| it.is_item(&numbers)) else {
            return numbers
                .iter()
                .zip(values)
                .for_each(|(number, &it)| self.set(array, number, it));
        };
        let (item, place) = (self.vector(values, variable.element), self.place(&variable, first));
        self.b.op("vector.store").operands(&[item]).operands(&place).finish();
    }

    /// Replaces an element by what `change` makes of it.
    pub fn change(
        &mut self,
        array: Array,
        number: &Index,
        change: impl FnOnce(&mut Self, Value<'c>) -> Value<'c>,
    ) {
        let old = self.get(array, number);
        let new = change(self, old);
        self.set(array, number, new);
    }

    /// What a helper takes for a whole array: its memref.
    pub(super) fn reference(&self, array: Array) -> Value<'c> {
        self.as_variable(array).expect("only source has helpers").value
    }

    /// The values that a loop or a branch must carry for these arrays.
    pub(super) fn carried(&self, arrays: &[Array]) -> Vec<Value<'c>> {
        let values = arrays.iter().flat_map(|array| match &self.arrays[array.0] {
            Storage::Values(values, _) => &values[..],
            Storage::Variable(_) => &[],
        });
        values.map(|value| value.expect("it was set")).collect()
    }

    /// The reverse of [`Kernel::carried`].
    pub(super) fn resume(&mut self, arrays: &[Array], values: &[Value<'c>]) {
        let mut values = values.iter().copied();
        for array in arrays {
            if let Storage::Values(own, _) = &mut self.arrays[array.0] {
                own.fill_with(|| values.next());
            }
        }
    }

    fn carrying(
        &mut self,
        arrays: &[Array],
        values: &[Value<'c>],
        change: impl FnOnce(&mut Self),
    ) -> Vec<Value<'c>> {
        self.resume(arrays, values);
        change(self);
        self.carried(arrays)
    }

    /// Changes `arrays` where `test` is true.
    pub fn change_if(&mut self, test: Value<'c>, arrays: &[Array], change: impl FnOnce(&mut Self)) {
        let old = self.carried(arrays);
        let new = self.provided(test, old.clone(), |k| k.carrying(arrays, &old, change));
        self.resume(arrays, &new);
    }

    /// Changes `arrays` where the condition does not hold.
    pub fn change_unless(
        &mut self,
        condition: &[Index],
        arrays: &[Array],
        change: impl FnOnce(&mut Self),
    ) {
        let old = self.carried(arrays);
        let new = self.unless(condition, old.clone(), |k| k.carrying(arrays, &old, change));
        self.resume(arrays, &new);
    }

    /// Changes `arrays` in each round of a loop, as [`Kernel::fold_some`] has it.
    pub fn change_in_rounds(
        &mut self,
        (count, most): (&Index, Size),
        arrays: &[Array],
        change: impl FnOnce(&mut Self, Index),
    ) {
        let body =
            |k: &mut Self, round, old: Vec<_>| k.carrying(arrays, &old, |k| change(k, round));
        let new = match count.as_size() {
            Some(count) if count == 0 => return,
            Some(count) => self.fold(count, self.carried(arrays), body),
            None => self.fold_some(count, most, self.carried(arrays), body),
        };
        self.resume(arrays, &new);
    }
}
