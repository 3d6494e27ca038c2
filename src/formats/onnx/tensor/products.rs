//! Products and reductions.

use std::collections::HashMap;

use super::number::Operation;
use super::{Number, Tensor, Writer};
use crate::builder::Combiner;
use crate::error::{Error, Result};
use crate::graph::scalar::ElementExt;
use crate::graph::size::Size;
use crate::runtime::ElementType::I1;

impl Writer {
    /// Of one or two operands, with `->` and no ellipsis. The result has a wide type.
    pub fn einsum<'a>(&'a self, equation: &str, operands: &[Tensor<'a>]) -> Result<Tensor<'a>> {
        let (given, kept) = equation.split_once("->").expect("the rules write an arrow");
        let mut sizes: HashMap<char, Size> = HashMap::new();
        for (letters, x) in given.split(',').zip(operands) {
            ensure!(
                letters.chars().count() == x.rank(),
                "{letters:?} does not fit the shape {:?}",
                x.shape()
            );
            for (letter, own) in letters.chars().zip(x.shape()) {
                let size = match sizes.get(&letter).filter(|size| **size != 1) {
                    Some(&size) if own == 1 => size,
                    Some(&size) => {
                        self.same(size, own, "its operands' sizes do not fit together")?
                    }
                    None => own,
                };
                sizes.insert(letter, size);
            }
        }
        let shape: Option<Vec<Size>> = kept.chars().map(|it| sizes.get(&it).copied()).collect();
        let shape = shape
            .ok_or_else(|| Error::invalid(format!("{kept:?} has a letter that no operand has")))?;
        ensure!(
            operands.iter().all(|x| x.element() == operands[0].element()),
            "its operands differ in type"
        );
        let operands: Vec<Tensor> = operands.iter().map(|x| x.wide()).collect::<Result<_>>()?;
        if operands.iter().any(|x| x.is_empty()) {
            return self.full(operands[0].element(), &shape, 0);
        }
        self.made(operands[0].element(), shape, || {
            self.b
                .einsum(equation, &operands.iter().map(|x| x.value()).collect::<Result<Vec<_>>>()?)
        })
    }
}

impl<'a> Tensor<'a> {
    /// As NumPy's, in a wide type.
    pub fn matmul(self, other: Self) -> Result<Self> {
        let (w, left, right) = (self.w, self.shape(), other.shape());
        let (rows, columns) = (self.axis(-1)?, other.axis(-1)?);
        if right.len() == 1 {
            return self.matmul(other.unsqueeze(1)?)?.squeeze(rows);
        }
        if right.len() == 2 {
            let flat = w.einsum("mk,kn->mn", &[self.flatten(0, rows)?, other])?;
            return flat.reshape(&[&left[..rows], &right[1..]].concat());
        }
        if left.len() == 1 {
            return self.unsqueeze(0)?.matmul(other)?.squeeze(columns - 1);
        }
        let batch =
            w.broadcast_shape(&[left[..rows - 1].to_vec(), right[..columns - 1].to_vec()])?;
        let flat = |x: Self, matrix: &[Size]| {
            x.broadcast(&[&batch, matrix].concat())?.flatten(0, batch.len())
        };
        let operands = [flat(self, &left[rows - 1..])?, flat(other, &right[columns - 1..])?];
        w.einsum("bmk,bkn->bmn", &operands)?
            .reshape(&[&batch[..], &[left[rows - 1], right[columns]]].concat())
    }

    /// The axes stay, with one element each.
    pub fn reduce(self, axes: &[usize], combiner: Combiner) -> Result<Self> {
        let (w, element, own) = (self.w, self.element(), self.shape());
        let size = |axis: usize| if axes.contains(&axis) { Size::Fixed(1) } else { own[axis] };
        let kept: Vec<Size> = (0..own.len()).map(size).collect();
        if self.is_empty() {
            let (least, most) = match element.is_float() {
                true => (Number::Real(f64::NEG_INFINITY), Number::Real(f64::INFINITY)),
                false => (element.range().0.into(), element.range().1.into()),
            };
            let identity = match combiner {
                Combiner::Add => 0.into(),
                Combiner::Mul => 1.into(),
                Combiner::Max => least,
                Combiner::Min => most,
            };
            return w.full(element, &kept, identity);
        }
        let operation = match combiner {
            Combiner::Add => Operation::Add,
            Combiner::Mul => Operation::Mul,
            Combiner::Max => Operation::Max,
            Combiner::Min => Operation::Min,
        };
        let x = if self.is_float() || element == I1 { self } else { self.wide()? };
        let number = |_: &[i64]| {
            let mut all = x
                .numbers()
                .filter(|_| !x.is_float() && kept.iter().all(|it| *it == 1))?
                .into_iter();
            let first = all.next()?;
            all.try_fold(first, |a, b| a.with(operation, b)?.cast(x.element()))
        };
        let build = || w.b.reshape(w.b.reduce(x.value()?, axes, combiner)?, w.shape(&kept)?);
        w.derived(x.element(), kept.clone(), number, build)?.cast(element)
    }

    /// Without these axes, which have one element each.
    pub fn without(self, axes: &[usize]) -> Result<Self> {
        let kept = self.shape().into_iter().enumerate().filter(|it| !axes.contains(&it.0));
        self.reshape(&kept.map(|it| it.1).collect::<Vec<_>>())
    }

    pub fn sum(self, axes: &[usize]) -> Result<Self> {
        self.reduce(axes, Combiner::Add)
    }

    pub fn mean(self, axes: &[usize]) -> Result<Self> {
        let shape = self.shape();
        self.sum(axes)?.div(axes.iter().map(|&axis| shape[axis]).product::<Size>())
    }

    /// Less the greatest along `axis`.
    pub fn shifted(self, axis: usize) -> Result<Self> {
        self.sub(self.reduce(&[axis], Combiner::Max)?)
    }

    pub fn softmax(self, axis: usize) -> Result<Self> {
        let powers = self.shifted(axis)?.exp()?;
        powers.div(powers.sum(&[axis])?)
    }
}
