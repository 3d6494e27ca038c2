//! The builder's values, with symbolic shapes. Those that are a few numbers are worked out here, so that
//! a model's arithmetic on shapes gives sizes.

mod arithmetic;
mod bounds;
mod control;
mod layout;
mod number;
mod products;
mod sizes;

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use tosac_text::limits::{MAX_ELEMENTS, MAX_OPERATIONS, MAX_RANK, MAX_RESULTS};

pub use self::arithmetic::{Binary, Operand};
pub use self::number::{ENDLESS, Number};
use self::sizes::Sizes;
use crate::builder::{Builder, DYNAMIC, Value};
use crate::error::{Error, Result};
use crate::graph::scalar::ElementExt;
use crate::graph::size::Size;
use crate::runtime::{self, ElementType};

/// The most elements that are worked out here: the padding of the highest rank.
const FEW: i64 = 2 * MAX_RANK as i64;

/// Of a size. The compiler has the same limit.
const MOST_FACTORS: usize = 100;

#[derive(Default)]
pub struct Writer {
    pub b: Builder,
    tensors: RefCell<Vec<Rc<Data>>>,
    sizes: RefCell<Sizes>,
}

#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    pub w: &'a Writer,
    number: usize,
}

#[derive(Clone)]
struct Data {
    element: ElementType,
    shape: Vec<Size>,
    content: Content,
    is_uint4: bool,
    bounds: Option<bounds::Bounds>,
    /// If it is a concatenation: the axis, and the parts by their numbers.
    parts: Option<(usize, Vec<usize>)>,
}

#[derive(Clone)]
enum Content {
    /// Its type has the shape's fixed sizes, and no others.
    Built(Value),
    /// A few elements, or none.
    Known(Vec<Number>),
    Stored(runtime::Tensor),
}

impl Writer {
    fn add(&self, element: ElementType, shape: Vec<Size>, content: Content) -> Tensor<'_> {
        let mut tensors = self.tensors.borrow_mut();
        tensors.push(Rc::new(Data {
            element,
            shape,
            content,
            is_uint4: false,
            bounds: None,
            parts: None,
        }));
        Tensor { w: self, number: tensors.len() - 1 }
    }

    pub fn constant(&self, tensor: runtime::Tensor) -> Tensor<'_> {
        let shape: Vec<Size> =
            tensor.shape().iter().map(|&size| Size::Fixed(size as i64)).collect();
        match Number::all_of(&tensor, FEW) {
            Some(numbers) => self.add(tensor.element(), shape, Content::Known(numbers)),
            None => self.add(tensor.element(), shape, Content::Stored(tensor)),
        }
    }

    /// The numbers are wrapped or rounded to the type.
    pub fn known(
        &self,
        element: ElementType,
        shape: Vec<Size>,
        numbers: Vec<Number>,
    ) -> Result<Tensor<'_>> {
        ensure!(!element.is_narrow(), "it takes no {element}");
        let fitted: Option<Vec<Number>> = numbers.into_iter().map(|it| it.cast(element)).collect();
        let Some(fitted) = fitted else { unsupported!("a dynamic size as {element}") };
        let is_few = fitted.len() as i64 <= FEW;
        Ok(match Number::stored(element, &shape, &fitted).filter(|_| !is_few) {
            Some(stored) => self.add(element, shape, Content::Stored(stored)),
            None => self.add(element, shape, Content::Known(fitted)),
        })
    }

    pub fn scalar(&self, element: ElementType, value: impl Into<Number>) -> Result<Tensor<'_>> {
        match element.is_narrow() {
            true => self.scalar(ElementType::F32, value)?.cast(element),
            false => self.known(element, Vec::new(), vec![value.into()]),
        }
    }

    pub fn vector(
        &self,
        element: ElementType,
        values: &[impl Into<Number> + Copy],
    ) -> Result<Tensor<'_>> {
        let numbers = values.iter().map(|&it| it.into()).collect();
        self.known(element, vec![Size::Fixed(values.len() as i64)], numbers)
    }

    /// Adds one of `main`.
    pub fn argument(&self, element: ElementType, shape: &[Size]) -> Result<Value> {
        self.check(shape)?;
        let value = self.b.argument(element, &declared(shape))?;
        self.sizes.borrow_mut().note(value, shape);
        Ok(value)
    }

    /// The result of an operation, which `build` is spared if that has no elements.
    pub fn made(
        &self,
        element: ElementType,
        shape: Vec<Size>,
        build: impl FnOnce() -> Result<Value>,
    ) -> Result<Tensor<'_>> {
        self.check(&shape)?;
        if shape.contains(&Size::Fixed(0)) {
            return Ok(self.add(element, shape, Content::Known(Vec::new())));
        }
        let value = self.b.with_shape(build()?, &declared(&shape))?;
        self.sizes.borrow_mut().note(value, &shape);
        Ok(self.add(element, shape, Content::Built(value)))
    }

    /// As [`Self::made`], unless the result has few elements and `number` knows the one at each index.
    fn derived(
        &self,
        element: ElementType,
        shape: Vec<Size>,
        number: impl Fn(&[i64]) -> Option<Number>,
        build: impl FnOnce() -> Result<Value>,
    ) -> Result<Tensor<'_>> {
        self.check(&shape)?;
        let fixed: Option<Vec<i64>> = shape.iter().map(|size| size.as_fixed()).collect();
        let count = shape.iter().product::<Size>().as_fixed().filter(|it| (1..=FEW).contains(it));
        let numbers =
            fixed.zip(count).filter(|_| !element.is_narrow()).and_then(|(fixed, count)| {
                (0..count).map(|place| number(&index_of(place, &fixed))?.cast(element)).collect()
            });
        match numbers {
            Some(numbers) => Ok(self.add(element, shape, Content::Known(numbers))),
            None => self.made(element, shape, build),
        }
    }

    pub fn check(&self, shape: &[Size]) -> Result<()> {
        let over = |what: String| Err(Error::over_limit(what));
        if shape.len() > MAX_RANK {
            return over(format!("a tensor has more than {MAX_RANK} dimensions"));
        }
        ensure!(!shape.iter().any(|size| size.is_at_most(-1)), "no tensor has the shape {shape:?}");
        let scale = |size: &Size| size.magnitude().1.clamp(1, i64::MAX as u64) as i64;
        if shape.iter().map(scale).fold(1, i64::saturating_mul) > MAX_ELEMENTS {
            return over(format!(
                "a tensor of shape {shape:?} has more than {MAX_ELEMENTS} elements"
            ));
        }
        let terms =
            shape.iter().map(|size| size.terms().len().max(1)).fold(1, usize::saturating_mul);
        if shape.iter().any(|size| size.complexity() > MOST_FACTORS) || terms > MOST_FACTORS.pow(2)
        {
            return over(format!(
                "a dynamic size takes more than {MOST_FACTORS} factors to write down"
            ));
        }
        if self.b.value_count().max(self.tensors.borrow().len() / 4) > 2 * MAX_OPERATIONS {
            return over(format!("the model takes more than {MAX_OPERATIONS} operations"));
        }
        Ok(())
    }
}

/// As the builder has it, in which a size of 0 is dynamic.
fn declared(shape: &[Size]) -> Vec<u64> {
    shape
        .iter()
        .map(|size| size.as_fixed().filter(|&it| it != 0).map_or(DYNAMIC, |it| it as u64))
        .collect()
}

fn index_of(mut place: i64, shape: &[i64]) -> Vec<i64> {
    let mut index = vec![0; shape.len()];
    for (own, size) in index.iter_mut().zip(shape).rev() {
        (*own, place) = (place % size, place / size);
    }
    index
}

impl<'a> Tensor<'a> {
    fn data(self) -> Rc<Data> {
        self.w.tensors.borrow()[self.number].clone()
    }

    pub fn element(self) -> ElementType {
        self.data().element
    }

    pub fn is_float(self) -> bool {
        self.element().is_float()
    }

    pub fn shape(self) -> Vec<Size> {
        self.data().shape.clone()
    }

    pub fn rank(self) -> usize {
        self.data().shape.len()
    }

    pub fn count(self) -> Size {
        self.data().shape.iter().product()
    }

    pub fn is_empty(self) -> bool {
        self.count() == 0
    }

    /// Counted from the end if it is negative.
    pub fn axis(self, axis: i64) -> Result<usize> {
        let rank = self.rank() as i64;
        ensure!((-rank..rank).contains(&axis), "a tensor of rank {rank} has no axis {axis}");
        Ok(axis.rem_euclid(rank) as usize)
    }

    pub fn axes(self, axes: &[i64]) -> Result<Vec<usize>> {
        let own: Vec<usize> = axes.iter().map(|&axis| self.axis(axis)).try_collect()?;
        ensure!(own.iter().all_unique(), "{axes:?} names an axis twice");
        Ok(own)
    }

    pub fn size(self, axis: i64) -> Result<Size> {
        Ok(self.data().shape[self.axis(axis)?])
    }

    /// A size that may not be dynamic.
    pub fn fixed_size(self, axis: i64) -> Result<i64> {
        match self.size(axis)?.as_fixed() {
            Some(size) => Ok(size),
            None => unsupported!("a dynamic size of axis {axis} in {:?}", self.shape()),
        }
    }

    /// Of a tensor that must have rank `N`.
    pub fn dimensions<const N: usize>(self) -> Result<[Size; N]> {
        let wrong =
            |shape| Error::invalid(format!("a tensor of shape {shape:?} must have rank {N}"));
        self.shape().try_into().map_err(wrong)
    }

    /// Whether it is a `ui8` that stands for ONNX's uint4.
    pub fn is_uint4(self) -> bool {
        self.data().is_uint4
    }

    pub fn as_uint4(self) -> Self {
        self.changed(|data| data.is_uint4 = true)
    }

    fn changed(self, change: impl FnOnce(&mut Data)) -> Self {
        change(Rc::make_mut(&mut self.w.tensors.borrow_mut()[self.number]));
        self
    }

    /// Its elements, if they depend on shapes at most and are not too many.
    pub fn numbers(self) -> Option<Vec<Number>> {
        match &self.data().content {
            Content::Built(_) => None,
            Content::Known(numbers) => Some(numbers.clone()),
            Content::Stored(tensor) => Number::all_of(tensor, MAX_RESULTS as i64),
        }
    }

    fn needed_numbers(self, what: &str) -> Result<Vec<Number>> {
        match self.numbers() {
            Some(numbers) => Ok(numbers),
            None => {
                unsupported!(
                    "its {what} input depends on a tensor's values, or on a dynamic size in a way that tosac cannot follow; make it a constant"
                )
            }
        }
    }

    /// Its elements, on which a shape depends. Errors call it `what`.
    pub fn sizes(self, what: &str) -> Result<Vec<Size>> {
        let sizes =
            self.needed_numbers(what)?.into_iter().map(Number::as_size).collect::<Option<_>>();
        sizes.ok_or_else(|| Error::invalid(format!("its {what} must be of integers")))
    }

    /// Likewise for constants of any type.
    pub fn reals(self, what: &str) -> Result<Vec<f64>> {
        match self.needed_numbers(what)?.into_iter().map(Number::as_real).collect() {
            Some(reals) => Ok(reals),
            None => unsupported!("its {what}, which depends on a dynamic dimension"),
        }
    }

    /// The only element, if it is a constant integer or boolean.
    pub fn as_fixed(self) -> Option<i64> {
        (self.count() == 1).then(|| self.numbers()?[0].as_size()?.as_fixed())?
    }

    /// The element at an index of a shape that it broadcasts to, if that is known.
    fn at(self, index: &[i64]) -> Option<Number> {
        let data = self.data();
        let Content::Known(numbers) = &data.content else { return None };
        let mut place = 0;
        for (size, &own) in data.shape.iter().zip(&index[index.len() - data.shape.len()..]) {
            let size = size.as_fixed()?;
            let own = if size == 1 { 0 } else { own };
            place = place * size + (0..size).contains(&own).then_some(own)?;
        }
        numbers.get(place as usize).copied()
    }

    /// For the builder, in the region that is being built.
    pub fn value(self) -> Result<Value> {
        let (data, w, b) = (self.data(), self.w, &self.w.b);
        let numbers = match &data.content {
            Content::Built(value) => return Ok(*value),
            _ if self.is_empty() => {
                let zeros = b.full(w.shape(&data.shape)?, w.scalar(data.element, 0)?.value()?)?;
                return b.with_shape(zeros, &declared(&data.shape));
            }
            Content::Stored(tensor) => return b.constant(tensor),
            Content::Known(numbers) => numbers,
        };
        if let Some(stored) = Number::stored(data.element, &data.shape, numbers) {
            return b.constant(&stored);
        }
        let single = |number: &Number| b.reshape(w.number_value(data.element, *number)?, &[1]);
        let row = b.concat(&numbers.iter().map(single).collect::<Result<Vec<_>>>()?, 0)?;
        b.reshape(row, &declared(&data.shape))
    }

    /// What a builder's operation makes of it, which has its shape.
    pub fn mapped(
        self,
        element: ElementType,
        build: impl FnOnce(&Builder, Value) -> Result<Value>,
    ) -> Result<Self> {
        self.w.made(element, self.shape(), || build(&self.w.b, self.value()?))
    }

    /// A value of its type, such as a loop's in a later round.
    pub fn like(self, value: Value) -> Result<Self> {
        self.w.made(self.element(), self.shape(), || Ok(value))
    }
}
