//! What operations demand of their operands' shapes. A demand that can be decided now is. One that
//! equates a dynamic dimension with another size replaces it. Any other is left to the runtime.

use std::collections::{BTreeMap, HashSet};

use super::Lowering;
use crate::error::{Error, ErrorKind, Result};
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::scalar::ElementExt;
use crate::graph::size::{Factor, Size, Witnesses};
use crate::graph::{Definition, TensorId, TensorType};
use crate::mlir::{Declared, Value, declared};
use crate::options::Options;

/// Keeps a size's text, and the proofs about it, small.
const COMPLEXITY_LIMIT: usize = 100;

pub const MISFIT: &str = "the shapes of its operands and result do not fit together";
pub const NO_ELEMENTS: &str = "it needs an element of an operand that is empty";
const NOT_DECLARED: &str = "the result's type does not follow from the operands";

#[derive(Default)]
pub struct Demands {
    /// The dimensions that are known to equal another size.
    pub known: BTreeMap<Factor, Size>,
    /// Sizes that must not be negative, each with what is wrong otherwise.
    pub requirements: Vec<(Size, String)>,
    /// Says of each dynamic dimension that turned out to be fixed which operation needs that.
    pub narrowed: Vec<String>,
    /// What is lowered now runs only in calls in which none of these is 0.
    pub entered: Vec<Size>,
    seen: HashSet<Size>,
    /// The dimensions that have stood in the sizes of `known`.
    mentioned: HashSet<Factor>,
}

impl Demands {
    pub fn knowing(known: BTreeMap<Factor, Size>) -> Demands {
        let mentioned = known.values().flat_map(|size| size.leaves()).collect();
        Demands { known, mentioned, ..Demands::default() }
    }

    fn resolved(&self, size: Size) -> Size {
        size.length().substitute(&|factor| self.known.get(&factor).copied())
    }

    /// Replaces one of two equal sizes by the other, if it is a dimension. The later one goes.
    fn unify(&mut self, a: Size, b: Size) -> bool {
        if !a.is_at_least(0) || !b.is_at_least(0) {
            return false;
        }
        let [a, b] = [a, b].map(Size::to_dimension);
        let common = if a * b == 0 { 1.into() } else { a.gcd(b) };
        let [a, b] = [a, b].map(|size| size.floor_div(common));
        let replaceable = |(old, new): (Size, Size)| {
            let old = old.as_factor().filter(|old| matches!(old, Factor::Dimension(..)))?;
            let is_free = |leaf: &Factor| *leaf != old && matches!(leaf, Factor::Dimension(..));
            new.leaves().iter().all(is_free).then_some((old, new))
        };
        let Some((old, new)) = [(a, b), (b, a)].into_iter().filter_map(replaceable).max() else {
            return false;
        };
        if self.mentioned.contains(&old) {
            for size in self.known.values_mut() {
                let value = |factor| (factor == old).then_some(new);
                *size = size.length().plain().substitute(&value).to_dimension();
            }
        }
        self.mentioned.extend(new.leaves());
        self.known.insert(old, new);
        true
    }
}

/// The dimensions that the caller has fixed.
pub fn fixed_by(options: &Options, args: &[Value]) -> Result<BTreeMap<Factor, Size>> {
    let mut known = BTreeMap::new();
    for (&(argument, axis), &size) in &options.fixed_dimensions {
        let shape = args.get(argument).map(|arg| declared(arg.ty())).transpose()?;
        let size = i64::try_from(size).unwrap_or(i64::MAX);
        let problem = match shape.map(|ty| ty.shape?.get(axis).copied()) {
            None => "the function has no such argument".into(),
            Some(None) => "it has no such dimension".into(),
            Some(Some(Some(given))) if given != size => format!("it is declared as {given}"),
            _ => {
                known.insert(Factor::Dimension(argument, axis), size.into());
                continue;
            }
        };
        let what = format!("cannot fix dimension {axis} of argument {argument} at {size}");
        return Err(Error::new(ErrorKind::Usage, format!("{what}: {problem}")));
    }
    Ok(known)
}

impl<'c> Lowering<'_, 'c> {
    /// The tensor of one of the entry function's arguments.
    pub(super) fn argument(&mut self, position: usize, value: Value<'c>) -> Result<TensorId> {
        let Declared { element, shape: Some(shape) } = declared(value.ty())? else {
            return Err(Error::unsupported(format!("{}, whose rank is unknown", value.ty())));
        };
        // It may say that the tensor is sparse, or that its sizes have been checked.
        if crate::mlir::has_encoding(value.ty()) {
            return Err(Error::unsupported(format!("the encoding of {}", value.ty())));
        }
        let size = |(axis, size): (usize, Option<i64>)| {
            let own = Factor::Dimension(position, axis);
            size.map_or(self.demands.known.get(&own).copied().unwrap_or(own.into()), Size::Fixed)
        };
        let shape = shape.into_iter().enumerate().map(size).collect();
        let ty = TensorType { element: element.signless(), shape };
        super::check_count(&ty)?;
        Ok(self.reader.tensors.add(ty, Definition::Given, Vec::new()))
    }

    /// Demands that `size` is not negative. What only an empty tensor could meet is refused now.
    pub(super) fn demand(&mut self, size: Size, otherwise: &str) -> Result<()> {
        self.demand_unless_empty(size, &[], otherwise)
    }

    /// Likewise, but not of a call in which one of `extents` is 0.
    pub(super) fn demand_unless_empty(
        &mut self,
        size: Size,
        extents: &[Size],
        otherwise: &str,
    ) -> Result<()> {
        let (size, count) = (size.length(), extents.iter().product::<Size>());
        if count != 0 && !size.holds_given(&count.witnesses()) {
            self.require(!size.unless_empty().is_at_most(-1), otherwise)?;
            if !self.demands.seen.contains(&size) {
                let holds = if count.is_fixed() { size } else { size.max(-count.length()) };
                self.leave_to_runtime(holds, otherwise);
            }
        }
        Ok(())
    }

    /// Demands that the nest's loads stay inside their tensors, and that what its indices take to be
    /// positive is.
    pub(super) fn demand_inside(&mut self, nest: &Nest) -> Result<()> {
        let loops = [&nest.extents()[..], &self.demands.entered].concat();
        for access in nest.accesses() {
            let shape = self.shape(access.tensor);
            self.require(access.at.len() == shape.len(), MISFIT)?;
            let otherwise = if shape.contains(&0.into()) { NO_ELEMENTS } else { MISFIT };
            for margin in access.margins(&shape).into_iter().filter(|it| !it.is_at_least(0)) {
                self.demand_unless_empty(margin, &loops, otherwise)?;
            }
        }
        let indices = nest.terms.iter().flat_map(|(term, _)| term.indices());
        for factor in indices.flat_map(Index::witnesses).collect::<Witnesses>() {
            self.demand_unless_empty(Size::from(factor) - 1, &loops, NO_ELEMENTS)?;
        }
        Ok(())
    }

    /// The current operation, for a message when the program runs.
    pub(super) fn described(&self) -> String {
        let (name, origin) = (self.op.name(), self.op.origin());
        match origin.place {
            _ if *origin.operation != name => origin.operation.to_string(),
            Some(place) => format!("'{name}' on line {}", place.line),
            None => format!("'{name}'"),
        }
    }

    fn leave_to_runtime(&mut self, size: Size, otherwise: &str) {
        let message = format!("{}: {otherwise}", self.described());
        if self.demands.seen.insert(size) {
            self.demands.requirements.push((size, message));
        }
    }

    /// `size` as a tensor's dimension. Anything but sums and products must have been done on lengths.
    pub(super) fn extent(&mut self, size: Size) -> Result<Size> {
        self.demand(manageable(size)?, "its result would have a negative size")?;
        Ok(size.to_dimension())
    }

    pub(super) fn extents(&mut self, sizes: impl IntoIterator<Item = Size>) -> Result<Vec<Size>> {
        sizes.into_iter().map(|size| self.extent(size)).collect()
    }

    /// Demands that two sizes are equal, and returns the simpler.
    pub(super) fn same(&mut self, a: Size, b: Size, otherwise: &str) -> Result<Size> {
        let [x, y] = [a, b].map(|size| self.demands.resolved(size));
        if !x.is_same_as(y) && !self.demands.unify(x, y) {
            self.demand(x.equals(y), otherwise)?;
        }
        for leaf in &x.leaves() | &y.leaves() {
            if let (Factor::Dimension(input, axis), Some(Size::Fixed(size))) =
                (leaf, self.demands.known.get(&leaf))
            {
                let said = format!(
                    "{} needs dimension {axis} of input {input} to be {size}",
                    self.described()
                );
                self.demands.narrowed.push(said);
            }
        }
        Ok(if b.complexity() < a.complexity() { b } else { a })
    }

    pub(super) fn same_shape(
        &mut self,
        a: &[Size],
        b: &[Size],
        otherwise: &str,
    ) -> Result<Vec<Size>> {
        self.require(a.len() == b.len(), otherwise)?;
        a.iter().zip(b).map(|(&a, &b)| self.same(a, b, otherwise)).collect()
    }

    /// The shape that the tensors broadcast to. Dimensions align at the end, and any that is 1
    /// repeats, even one that only turns out to be.
    pub(super) fn broadcast_shape(&mut self, ids: &[TensorId]) -> Result<Vec<Size>> {
        let rank = ids.iter().map(|&id| self.shape(id).len()).max().unwrap_or(0);
        let mut shape = vec![Size::Fixed(1); rank];
        for &id in ids {
            for (full, size) in shape.iter_mut().rev().zip(self.shape(id).into_iter().rev()) {
                *full = self.broadcast_size(*full, size)?;
            }
        }
        Ok(shape)
    }

    pub(super) fn broadcast_size(&mut self, a: Size, b: Size) -> Result<Size> {
        const OTHERWISE: &str = "the sizes of its operands neither agree nor broadcast";
        if a == 1 || b == 1 {
            return Ok(a * b);
        }
        let (x, y) = (a.length(), b.length());
        if x.is_same_as(y) || (a.is_never_1() && b.is_never_1()) {
            return self.same(a, b, OTHERWISE);
        }
        let size = a.broadcast(b);
        if a.is_never_1() || b.is_never_1() {
            let other = if a.is_never_1() { y } else { x };
            self.demand(x.equals(y).max(other.equals(1)), OTHERWISE)?;
        } else {
            // It has no value unless they do broadcast.
            self.leave_to_runtime(manageable(size)?, OTHERWISE);
        }
        Ok(size)
    }

    /// The shape of an operand that must have rank `N`.
    pub(super) fn dimensions<const N: usize>(&self, operand: usize) -> Result<[Size; N]> {
        let shape = self.shape(self.inputs[operand]).try_into();
        shape.map_err(|_| self.invalid(&format!("operand {operand} must have rank {N}")))
    }

    /// Demands that each tensor has one element, as a zero point does.
    pub(super) fn single(&mut self, ids: &[TensorId], otherwise: &str) -> Result<()> {
        let sizes: Vec<Size> = ids.iter().flat_map(|&id| self.shape(id)).collect();
        sizes.into_iter().try_for_each(|size| self.same(size, 1.into(), otherwise).map(drop))
    }

    /// Demands that a tensor is of type `ty`, and returns it with its sizes spelled as there.
    pub(super) fn conform(
        &mut self,
        id: TensorId,
        ty: &TensorType,
        otherwise: &str,
    ) -> Result<TensorId> {
        self.require(self.element(id) == ty.element, otherwise)?;
        if self.shape(id) == ty.shape {
            return Ok(id);
        }
        self.same_shape(&self.shape(id), &ty.shape, otherwise)?;
        let view = self.tensors().view(id, Index::loops(&ty.shape), &ty.shape);
        Ok(self.add_unchecked(view))
    }

    /// Demands that a tensor is what the source declares `value` to be.
    pub(super) fn as_declared(
        &mut self,
        id: TensorId,
        value: Value,
        otherwise: Option<&str>,
    ) -> Result<TensorId> {
        let (Declared { element, shape }, mut own) = (declared(value.ty())?, self.shape(id));
        let given = || format!("{NOT_DECLARED}, which give {}", self.tensors()[id].ty);
        let otherwise = &otherwise.map_or_else(given, String::from);
        if let Some(shape) = shape {
            self.require(shape.len() == own.len(), otherwise)?;
            own.iter_mut().zip(shape).for_each(|(own, size)| *own = size.map_or(*own, Size::Fixed));
        }
        self.conform(id, &TensorType { element: element.signless(), shape: own }, otherwise)
    }
}

pub fn manageable(size: Size) -> Result<Size> {
    let message =
        format!("a dynamic size takes more than {COMPLEXITY_LIMIT} factors to write down");
    if size.complexity() <= COMPLEXITY_LIMIT { Ok(size) } else { Err(Error::over_limit(message)) }
}
