//! linalg's structured operations, generic or named. Each result becomes nests of its own.

use std::collections::HashSet;

use super::assertions::asserts;
use super::dimensions::MISFIT;
use super::linalg_in_order::{self, Loops};
use super::region::Region;
use super::{Lowering, by_type, computed, narrow, widen};
use crate::error::{Error, Result};
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::{Index, compose};
use crate::graph::nest::TermId;
use crate::graph::operation;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::Size;
use crate::mlir::{Attr, BlockRef, Op, Value};

pub fn structured(l: &mut Lowering) -> Result<Vec<TensorId>> {
    let unsupported = || Error::unsupported(format!("this form of '{}'", l.op.name()));
    let maps =
        l.op.indexing_maps().filter(|_| !l.op.results().is_empty()).ok_or_else(unsupported)?;
    let count = maps[0].dimension_count().ok_or_else(unsupported)?;
    let plain: Option<Vec<_>> = maps.iter().map(|map| map.plain_dimensions(count)).collect();
    let (plain, unsupported) = (plain.ok_or_else(unsupported)?, unsupported());

    let mut extents: Vec<Option<Size>> = vec![None; count];
    for (axes, id) in plain.iter().zip(l.inputs.clone()) {
        l.require(axes.len() == l.shape(id).len(), MISFIT)?;
        for (axis, size) in
            axes.iter().zip(l.shape(id)).filter_map(|(axis, size)| Some(((*axis)?, size)))
        {
            extents[axis] = Some(l.same(extents[axis].unwrap_or(size), size, MISFIT)?);
        }
    }
    let extents: Vec<Size> =
        extents.into_iter().collect::<Option<_>>().ok_or(unsupported.clone())?;
    let at: Option<_> = maps.iter().map(|map| map.affine_map(&Index::loops(&extents))).collect();
    let at: Vec<Vec<Index>> = at.ok_or(unsupported.clone())?;

    let (block, first) = (l.op.blocks()[0], l.inputs.len() - l.op.results().len());
    let operation = Operation::new(block, &at, first);
    l.check(&extents, |l, b, loops| Ok(operation.run(l, b, loops)?.failures))?;
    let mut outputs = Vec::new();
    for (number, kept) in plain[first..].iter().enumerate() {
        let start = l.inputs[first + number];
        let own = l.shape(start);
        let size = |((axis, own), index): ((&Option<usize>, Size), &Index)| match axis {
            Some(axis) => Ok(extents[*axis]),
            None if !own.is_fixed() && index.as_constant() == Some(0) => {
                l.same(own, 1.into(), "it writes only one element along an axis")
            }
            None => Ok(own),
        };
        let shape: Vec<Size> =
            kept.iter().zip(own).zip(&at[first + number]).map(size).collect::<Result<_>>()?;
        // Every element must be written, and from one point of the loops that are kept.
        let distinct: HashSet<usize> = kept.iter().flatten().copied().collect();
        let covered: Size = distinct.iter().map(|&axis| extents[axis]).product();
        if covered != shape.iter().product::<Size>()
            || distinct.len() != kept.iter().flatten().count()
        {
            return Err(unsupported);
        }
        let reduced: Vec<usize> =
            (0..count).filter(|axis| !distinct.contains(axis) && extents[*axis] != 1).collect();
        if let Some(op) = operation.asserts_of_running().filter(|_| !reduced.is_empty()) {
            let what = "an assertion about the running value of a reduction";
            return Err(Error::unsupported(what).or_at(op.place()));
        }
        let (window, kept) = (reduced.iter().map(|&axis| extents[axis]).collect(), kept.clone());
        outputs.push(Output {
            operation: &operation,
            number,
            start,
            shape,
            window,
            count,
            kept,
            reduced,
        });
    }
    if outputs.iter().all(|output| output.is_known(l)) {
        return outputs.iter().map(|output| output.lower(l)).collect();
    }
    if at[first..].iter().any(|own| *own != at[first]) {
        return Err(Error::unsupported(
            "a reduction with a combiner of its own, whose results differ in shape",
        ));
    }
    let Output { kept, reduced, shape, window, .. } = &outputs[0];
    linalg_in_order::lower(l, &operation, &Loops { count, kept, reduced, shape, window })
}

pub struct Operation<'a, 'c> {
    block: BlockRef<'c>,
    /// Each operand's index, in the loops' variables.
    at: &'a [Vec<Index>],
    /// The number of the first output among the operands.
    pub first: usize,
    yielded: Vec<Value<'c>>,
    /// The values that depend on what an output holds so far.
    running: HashSet<Value<'c>>,
}

impl<'a, 'c> Operation<'a, 'c> {
    fn new(block: BlockRef<'c>, at: &'a [Vec<Index>], first: usize) -> Self {
        let running = dependents(block, block.args().into_iter().skip(first).collect());
        let yielded = block.ops().last().map(|end| end.operands()).unwrap_or_default();
        Operation { block, at, first, yielded, running }
    }

    /// Runs the region at a point of the loops.
    fn run<'r, 'l>(
        &self,
        l: &'r Lowering<'l, 'c>,
        b: &'r mut Body,
        loops: &'r [Index],
    ) -> Result<Region<'r, 'l, 'c>> {
        let mut region = self.entered(l, b, loops);
        region.run(self.block)?;
        Ok(region)
    }

    fn entered<'r, 'l>(
        &self,
        l: &'r Lowering<'l, 'c>,
        b: &'r mut Body,
        loops: &'r [Index],
    ) -> Region<'r, 'l, 'c> {
        let mut region = Region::new(l, b, loops);
        for ((arg, &id), map) in self.block.args().into_iter().zip(&l.inputs).zip(self.at) {
            let element = l.load(region.body, id, &compose(map, loops));
            region.set(arg, element);
        }
        region
    }

    /// What the outputs hold after a point of the loops, if they held these before it.
    pub fn step(
        &self,
        l: &Lowering<'_, 'c>,
        b: &mut Body,
        loops: &[Index],
        held: &[TermId],
    ) -> Result<Vec<TermId>> {
        let mut region = self.entered(l, b, loops);
        self.block
            .args()
            .into_iter()
            .skip(self.first)
            .zip(held)
            .for_each(|(arg, &term)| region.set(arg, term));
        region.run(self.block)?;
        self.yielded.iter().map(|&value| region.term(value)).collect()
    }

    fn asserts_of_running(&self) -> Option<Op<'c>> {
        self.block.ops().into_iter().find(|&op| asserts(op) && uses_any(op, &self.running))
    }

    /// What output `number` holds so far.
    fn held(&self, number: usize) -> Option<Value<'c>> {
        self.block.args().get(self.first + number).copied()
    }

    fn reads_other_output(&self, number: usize) -> bool {
        let others = (0..self.yielded.len())
            .filter(|&other| other != number)
            .filter_map(|other| self.held(other));
        dependents(self.block, others.collect()).contains(&self.yielded[number])
    }

    /// If output `number` is `combiner(held, value)`: that combiner and value.
    fn combination(&self, number: usize) -> Option<(ScalarOp, Value<'c>)> {
        let (op, held) = (unwrapped(self.yielded[number]).defining_op()?, self.held(number)?);
        let combiner = ScalarOp::from_spelling(&op.name(), None)?;
        let value = match op.operands()[..] {
            [a, value] | [value, a] if unwrapped(a) == held && !self.running.contains(&value) => {
                value
            }
            _ => return None,
        };
        Some((combiner, value))
    }

    /// If output `number` is `value > best ? label : held`, where `best` is another output that
    /// keeps the greatest `value` (or the same for the least): that output and the label.
    fn leader(&self, number: usize) -> Option<(usize, Value<'c>)> {
        let select = self.yielded[number].defining_op().filter(|op| op.is("arith.select"))?;
        let [test, label, held] = select.operands()[..] else { return None };
        let test = test.defining_op()?;
        let greatest = match (test.name().as_str(), test.attr("predicate").and_then(Attr::int)?) {
            ("arith.cmpf", 2) => Maximum,
            ("arith.cmpf", 4) => Minimum,
            ("arith.cmpi", 4) => MaxSI,
            ("arith.cmpi", 2) => MinSI,
            _ => return None,
        };
        let best =
            (0..self.yielded.len()).find(|&other| self.held(other) == Some(test.operand(1)))?;
        let fits = Some(held) == self.held(number)
            && !self.running.contains(&label)
            && self.combination(best) == Some((greatest, test.operand(0)))
            && self.at[self.first + best] == self.at[self.first + number];
        fits.then_some((best, label))
    }

    /// If output `number` is `held == unset ? (test ? label : held) : held`, as the indices of a
    /// max pool are: `unset`, `test` and `label`.
    fn first_match(&self, number: usize) -> Option<[Value<'c>; 3]> {
        let held = self.held(number)?;
        let choice = |value: Value<'c>| match value
            .defining_op()
            .filter(|op| op.is("arith.select"))?
            .operands()[..]
        {
            [test, then, otherwise] if otherwise == held => Some((test, then)),
            _ => None,
        };
        let (is_unset, inner) = choice(self.yielded[number])?;
        let ((test, label), is_unset) = (choice(inner)?, is_unset.defining_op()?);
        let equates = is_unset.is("arith.cmpi") && is_unset.attr("predicate")?.int() == Some(0);
        let found = [*is_unset.operands().last()?, test, label];
        let is_constant = found[0].defining_op()?.is("arith.constant");
        let fits = equates && is_constant && is_unset.operand(0) == held;
        (fits && !found.iter().any(|value| self.running.contains(value))).then_some(found)
    }
}

/// Through the tensors of rank 0 that StableHLO's passes put scalars in.
fn unwrapped(mut value: Value) -> Value {
    let wraps = |op: &Op| {
        op.operands().len() == 1 && (op.is("tensor.extract") || op.is("tensor.from_elements"))
    };
    while let Some(op) = value.defining_op().filter(wraps) {
        value = op.operand(0);
    }
    value
}

/// These values of a block, and all that are computed from them.
fn dependents<'c>(block: BlockRef<'c>, mut found: HashSet<Value<'c>>) -> HashSet<Value<'c>> {
    for op in block.ops() {
        if uses_any(op, &found) {
            found.extend(op.results());
        }
    }
    found
}

fn uses_any<'c>(op: Op<'c>, values: &HashSet<Value<'c>>) -> bool {
    let inner = op.descendants().into_iter().chain([op]);
    inner.flat_map(|op| op.operands()).any(|value| values.contains(&value))
}

struct Output<'a, 'c> {
    operation: &'a Operation<'a, 'c>,
    number: usize,
    /// The operand that it starts as.
    start: TensorId,
    shape: Vec<Size>,
    /// The extents of the loops that it is reduced over.
    window: Vec<Size>,
    /// How many loops there are, which run along its axes, and which are reduced.
    count: usize,
    kept: Vec<Option<usize>>,
    reduced: Vec<usize>,
}

impl<'c> Output<'_, 'c> {
    /// Whether it is no reduction, or one that may take its elements in any order.
    fn is_known(&self, l: &Lowering) -> bool {
        let Output { operation, number, .. } = *self;
        let has_identity =
            |(op, _): (ScalarOp, _)| op.identity(computed(l.element(self.start))).is_some();
        self.reduced.is_empty()
            || operation.leader(number).is_some()
            || operation.first_match(number).is_some()
            || operation.combination(number).is_some_and(has_identity)
    }

    fn lower(&self, l: &mut Lowering<'_, 'c>) -> Result<TensorId> {
        let (operation, element) = (self.operation, l.element(self.start));
        if self.reduced.is_empty() {
            // What another output holds at some point of its reduction is a scan.
            if operation.reads_other_output(self.number)
                && operation.at[operation.first..]
                    .iter()
                    .any(|at| *at != operation.at[operation.first + self.number])
            {
                return Err(Error::unsupported(
                    "a result that takes the running value of a reduction",
                ));
            }
            return l.try_nest(&self.shape, operation::Operation::Map, |l, b, at| {
                let value = self.value(l, b, at, operation.yielded[self.number])?;
                Ok(b.convert(value, element))
            });
        }
        let declared = narrow::element_of(l.op.results()[self.number]);
        if let Some(narrow) = declared.filter(|it| it.is_narrow()) {
            return Err(Error::unsupported(format!("a reduction into {narrow}")));
        }
        if let Some((best, label)) = operation.leader(self.number) {
            return self.label_of_best(l, best, label);
        }
        if let Some(parts) = operation.first_match(self.number) {
            return self.label_of_first(l, parts);
        }
        let (combiner, value, identity) = (operation.combination(self.number))
            .and_then(|(combiner, value)| {
                Some((combiner, value, combiner.identity(computed(element))?))
            })
            .expect("it is of a known kind");
        // A sum of products is accumulated in f32 with fused multiply-add, as on tensor cores.
        let is_fused = |op: &Op<'c>| {
            combiner == AddF && op.is("arith.mulf") && operation.block.ops().contains(op)
        };
        let product = value.defining_op().filter(is_fused);
        let combined = self.reduce(l, combiner, |l, b, loops| {
            let Some(product) = product else { return self.value(l, b, loops, value) };
            let left = self.value(l, b, loops, product.operand(0))?;
            let right = self.value(l, b, loops, product.operand(1))?;
            Ok(b.apply(MulF, &[left, right]))
        })?;
        if l.tensors().try_nest(self.start).and_then(|nest| nest.as_splat()) == Some(identity) {
            return Ok(combined);
        }
        l.map(&self.shape, |l, b, at| {
            let (combined, start) = (l.load(b, combined, at), l.load(b, self.start, at));
            let start = widen(b, start);
            let is_neutral = b.as_constant(start) == Some(identity);
            let whole = if is_neutral { combined } else { b.apply(combiner, &[combined, start]) };
            b.convert(whole, element)
        })
    }

    fn reduce(
        &self,
        l: &mut Lowering<'_, 'c>,
        combiner: ScalarOp,
        value: impl FnOnce(&Lowering<'_, 'c>, &mut Body, &[Index]) -> Result<TermId>,
    ) -> Result<TensorId> {
        l.try_nest(&self.shape, operation::Operation::reduce(&self.window, combiner), value)
    }

    /// A value of the region, at the output's indices and then the window's.
    fn value(
        &self,
        l: &Lowering<'_, 'c>,
        b: &mut Body,
        at: &[Index],
        wanted: Value<'c>,
    ) -> Result<TermId> {
        let mut loops = vec![Index::from(0); self.count];
        let axes = self.kept.iter().copied().chain(self.reduced.iter().copied().map(Some));
        for (axis, index) in axes.zip(at) {
            axis.into_iter().for_each(|axis| loops[axis] = index.clone());
        }
        self.operation.run(l, b, &loops)?.term(wanted)
    }

    /// The number of a point within the window.
    fn place(&self, b: &mut Body, loops: &[Index]) -> TermId {
        b.position(Index::flatten(&loops[self.shape.len()..], &self.window))
    }

    /// That number where `test` holds, and one past all others elsewhere.
    fn place_if(&self, b: &mut Body, loops: &[Index], test: TermId) -> TermId {
        let choices = [test, self.place(b, loops), b.number(Element::I32, i32::MAX.into())];
        b.apply(Select, &choices)
    }

    /// A value of the region at the point of the window whose number is `place`.
    fn value_at(
        &self,
        l: &Lowering<'_, 'c>,
        b: &mut Body,
        at: &[Index],
        place: TermId,
        wanted: Value<'c>,
    ) -> Result<TermId> {
        let point = b.index(place, self.window.iter().product()).unflatten(&self.window);
        self.value(l, b, &[at, &point].concat(), wanted)
    }

    fn label_of_first(
        &self,
        l: &mut Lowering<'_, 'c>,
        [unset, test, label]: [Value<'c>; 3],
    ) -> Result<TensorId> {
        let first = self.reduce(l, MinSI, |l, b, loops| {
            let labels = [self.value(l, b, loops, label)?, self.value(l, b, loops, unset)?];
            let tests = [self.value(l, b, loops, test)?, b.apply(NeI, &labels)];
            let sets = b.apply(And, &tests);
            Ok(self.place_if(b, loops, sets))
        })?;
        l.try_nest(&self.shape, operation::Operation::Map, |l, b, at| {
            let [first, start] = [first, self.start].map(|id| l.load(b, id, at));
            let (label, unset) =
                (self.value_at(l, b, at, first, label)?, self.value_at(l, b, at, first, unset)?);
            let tests =
                [b.apply(EqI, &[start, unset]), b.apply_number(NeI, first, i32::MAX.into())];
            let is_set = b.apply(And, &tests);
            Ok(b.apply(Select, &[is_set, label, start]))
        })
    }

    /// The label at the first place of the best value, if that beats the start. A NaN makes every
    /// later comparison false, so only the places before the first one count.
    fn label_of_best(
        &self,
        l: &mut Lowering<'_, 'c>,
        best: usize,
        label: Value<'c>,
    ) -> Result<TensorId> {
        let (combiner, value) = self.operation.combination(best).expect("a leader combines");
        let (best_start, rank) = (l.inputs[self.operation.first + best], self.shape.len());
        let element = computed(l.element(best_start));
        let first_nan = element.is_float().then(|| {
            self.reduce(l, MinSI, |l, b, loops| {
                let value = self.value(l, b, loops, value)?;
                let is_nan = b.apply(NeF, &[value, value]);
                Ok(self.place_if(b, loops, is_nan))
            })
        });
        let first_nan = first_nan.transpose()?;
        let counted = |l: &Lowering<'_, 'c>, b: &mut Body, loops: &[Index]| {
            let value = self.value(l, b, loops, value)?;
            let Some(first_nan) = first_nan else { return Ok(value) };
            let places = [l.load(b, first_nan, &loops[..rank]), self.place(b, loops)];
            let nothing = b.constant(combiner.identity(element).expect("it is an extreme"));
            let counts = b.apply(GtI, &places);
            Ok(b.apply(Select, &[counts, value, nothing]))
        };
        let extreme = self.reduce(l, combiner, counted)?;
        let first = self.reduce(l, MinSI, |l, b, loops| {
            let values = [counted(l, b, loops)?, l.load(b, extreme, &loops[..rank])];
            let is_best = b.apply(by_type(element, EqF, EqI), &values);
            Ok(self.place_if(b, loops, is_best))
        })?;
        l.try_nest(&self.shape, operation::Operation::Map, |l, b, at| {
            let [extreme, best_start, first, start] =
                [extreme, best_start, first, self.start].map(|id| l.load(b, id, at));
            let mut sides = [extreme, widen(b, best_start)];
            if matches!(combiner, Minimum | MinSI) {
                sides.reverse();
            }
            let label = self.value_at(l, b, at, first, label)?;
            let label = b.convert(label, b.element(start));
            let beats = b.apply(by_type(element, GtF, GtI), &sides);
            Ok(b.apply(Select, &[beats, label, start]))
        })
    }
}
