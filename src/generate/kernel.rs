//! The kernel layer: threads, indices and control flow inside one `gpu.func`.
//!
//! Generators work with symbolic [`Index`]es and scalar values, and never touch a builder.
//! Whatever is asked for twice in one scope is built once.

use std::collections::{HashMap, HashSet};

use melior::ir::Attribute;

use super::arrays::Storage;
use super::memory::Binding;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::scalar::{Element, ElementExt, Scalar, ScalarOp};
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors};
use crate::mlir::{Builder, Op, Ty, Value};
use crate::target::Machine;

/// Indices are computed in this type, and become MLIR's `index` only where memory is accessed.
pub(super) const INDEX: Element = Element::I32;

/// Marks an operation on indices. Unless it compares them, they are not negative wherever its result is used.
pub const NOT_NEGATIVE: &str = "tosac.not_negative";

/// Indices that must all be at least zero. Empty means always.
pub type Condition = Vec<Index>;

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key<'c> {
    Index(Index),
    Long(Index),
    Test(Condition),
    Scalar(Scalar),
    Apply(ScalarOp, Vec<Value<'c>>, Element),
    Bitcast(Value<'c>, Element),
    Clamp(Index, Size),
    /// The tensor, position, width and mask.
    Load(TensorId, Index, i64, Condition),
}

#[derive(Default)]
pub(super) struct Scope<'c> {
    known: HashMap<Key<'c>, Vec<Value<'c>>>,
    /// The loop or the branch that it is in.
    pub owner: Option<Op<'c>>,
    pub is_unrolled: bool,
}

pub struct Kernel<'a, 'c> {
    pub machine: &'a Machine,
    pub tensors: &'a Tensors,
    pub(super) b: Builder<'c>,
    pub(super) function: Op<'c>,
    pub(super) bindings: Vec<Binding<'c>>,
    /// For an argument, the result that is in its memory. They share their bindings.
    pub(super) overwritten: HashMap<TensorId, TensorId>,
    pub(super) tensor_maps: Vec<Attribute<'c>>,
    /// Threads in a workgroup, and workgroups across and down.
    pub(super) launch: (i64, [Size; 2]),
    pub(super) parameters: Vec<(Size, Value<'c>)>,
    /// Sizes that must not exceed the greatest i32, for every index to fit 32 bits.
    pub(super) extremes: HashSet<Size>,
    pub(super) names: HashMap<Index, &'static str>,
    pub(super) argument_names: HashMap<Value<'c>, &'static str>,
    pub(super) tensor_names: HashMap<TensorId, &'static str>,
    /// The loops, by their counters.
    pub(super) loops: HashMap<Value<'c>, Op<'c>>,
    pub(super) comment: Option<&'static str>,
    /// Whether any index may need more than 32 bits.
    pub(super) may_be_long: bool,
    pub(super) registers: Vec<Value<'c>>,
    register_of: HashMap<Value<'c>, usize>,
    /// How many scopes were open when each register was made.
    pub(super) depths: Vec<usize>,
    pub(super) arrays: Vec<Storage<'c>>,
    pub(super) scopes: Vec<Scope<'c>>,
}

impl<'a, 'c> Kernel<'a, 'c> {
    pub(super) fn new(
        b: Builder<'c>,
        name: &str,
        machine: &'a Machine,
        tensors: &'a Tensors,
    ) -> Self {
        let function = b
            .op("gpu.func")
            .attr("sym_name", b.string(name))
            .attr("gpu.kernel", b.unit())
            .block(&[])
            .finish();
        Kernel {
            machine,
            tensors,
            b: b.inside(function, 0),
            function,
            bindings: Vec::new(),
            overwritten: HashMap::new(),
            tensor_maps: Vec::new(),
            launch: (1, [1.into(); 2]),
            parameters: Vec::new(),
            extremes: HashSet::new(),
            names: HashMap::new(),
            argument_names: HashMap::new(),
            tensor_names: HashMap::new(),
            loops: HashMap::new(),
            comment: None,
            may_be_long: super::long::may_be_needed(machine, tensors),
            registers: Vec::new(),
            register_of: HashMap::new(),
            depths: Vec::new(),
            arrays: Vec::new(),
            scopes: vec![Scope::default()],
        }
    }

    pub(super) fn cached(
        &mut self,
        key: Key<'c>,
        make: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        if let Some(values) = self.scopes.iter().rev().find_map(|scope| scope.known.get(&key)) {
            return values.clone();
        }
        let values = make(self);
        self.scopes.last_mut().expect("the function is a scope").known.insert(key, values.clone());
        values
    }

    pub(super) fn cached_one(
        &mut self,
        key: Key<'c>,
        make: impl FnOnce(&mut Self) -> Value<'c>,
    ) -> Value<'c> {
        self.cached(key, |k| vec![make(k)])[0]
    }

    /// An i32 that is in `0..extent`, as an index.
    pub fn register(&mut self, value: Value<'c>, extent: Size) -> Index {
        let number = *self.register_of.entry(value).or_insert_with(|| {
            self.registers.push(value);
            self.depths.push(self.scopes.len());
            self.registers.len() - 1
        });
        Index::var(Var::Register(number), extent)
    }

    /// An index's value as memrefs take it.
    pub(super) fn subscript(&self, value: Value<'c>) -> Value<'c> {
        self.b.op("arith.index_cast").operands(&[value]).value(Ty::Index)
    }

    /// `index`, which is not negative, held below `extent`; and the condition that it was.
    pub fn clamp(&mut self, index: Index, extent: Size) -> (Index, Condition) {
        if index.bounds().1.is_at_most(extent - 1) {
            return (index, Vec::new());
        }
        let inside = vec![Index::from(extent - 1) - &index];
        let value = self.cached_one(Key::Clamp(index.clone(), extent), |k| {
            if k.is_long(&index) || k.is_long(&(extent - 1).into()) {
                return k.long_clamp(&index, extent);
            }
            let operands = [k.index(&index), k.index(&Index::from(extent - 1))];
            k.apply_to_indices(ScalarOp::MinUI, &operands)
        });
        (self.register(value, extent), inside)
    }

    /// The value of an index as an i32.
    pub fn index(&mut self, index: &Index) -> Value<'c> {
        if !self.is_long(index) {
            return self.index_as_it_is(index);
        }
        self.must_fit(index);
        let long = self.long(index);
        self.apply(ScalarOp::TruncI, &[long], INDEX)
    }

    pub(super) fn index_as_it_is(&mut self, index: &Index) -> Value<'c> {
        self.hoisted(&[index], |k| k.index_here(index))
    }

    fn index_here(&mut self, index: &Index) -> Value<'c> {
        let value = self.cached_one(Key::Index(index.clone()), |k| {
            k.must_fit(index);
            let (offset, constant) = (index.offset(), index.offset().constant_part());
            if let Some(size) = index.as_size().filter(|size| size.is_fixed() || constant == 0) {
                return k.parameter(size);
            }
            if let Some(atom) = index.as_atom() {
                return k.atom(atom);
            }
            // The constant is added last, so that it can become part of an address.
            let (name, left, right) = match index.terms() {
                _ if constant != 0 => ("arith.addi", index - constant, constant.into()),
                _ if offset != 0 => ("arith.addi", index - offset, offset.into()),
                [(atom, scale)] => ("arith.muli", atom.clone().into(), Index::from(*scale)),
                terms => {
                    // What changes most often is added last, so that the rest can stay outside its loop.
                    let depth = |atom: &Atom| k.depth(&atom.clone().into());
                    let last =
                        terms.iter().max_by_key(|it| k.machine.keeps_loops.then(|| depth(&it.0)));
                    let (atom, scale) = last.expect("it is no size");
                    let last = Index::from(atom.clone()) * scale;
                    ("arith.addi", index - &last, last)
                }
            };
            let operands = [k.index(&left), k.index(&right)];
            k.b.op(name)
                .operands(&operands)
                .attr("overflowFlags", k.b.no_signed_wrap())
                .value(INDEX)
        });
        self.names.get(index).copied().into_iter().for_each(|name| self.name_value(value, name));
        value
    }

    pub(super) fn apply_to_indices(&mut self, op: ScalarOp, args: &[Value<'c>]) -> Value<'c> {
        let value = self.apply(op, args, INDEX);
        self.mark_as_index(value)
    }

    pub(super) fn mark_as_index(&self, value: Value<'c>) -> Value<'c> {
        if let Some(op) = value.defining_op().filter(|_| self.machine.is_read) {
            op.set_attr(NOT_NEGATIVE, self.b.unit());
        }
        value
    }

    fn atom(&mut self, atom: &Atom) -> Value<'c> {
        let (of, by) = match atom {
            Atom::Var(Var::Register(number), _) => return self.registers[*number],
            Atom::Var(..) => {
                unreachable!("a nest's variables are substituted before they get here")
            }
            Atom::Quotient(of, by) | Atom::Remainder(of, by) => (of, *by),
        };
        // Unsigned division is the cheaper, and rounds down once the dividend is not negative.
        let (dividend, lift) = of.lifted(by);
        let dividend = self.index(&dividend);
        let (op, operands) = match atom {
            Atom::Quotient(..) if lift == 0 => return self.divide(dividend, by),
            Atom::Quotient(..) => {
                (ScalarOp::SubI, [self.divide(dividend, by), self.index(&lift.into())])
            }
            _ if by.is_fixed() => (ScalarOp::RemUI, [dividend, self.index(&by.into())]),
            _ => {
                let quotient = self.index(&(Index::from(Atom::Quotient(of.clone(), by)) + lift));
                let factors = [quotient, self.index(&by.into())];
                (ScalarOp::SubI, [dividend, self.apply_to_indices(ScalarOp::MulI, &factors)])
            }
        };
        self.apply_to_indices(op, &operands)
    }

    /// The condition as an i1, or `None` if it always holds.
    pub fn test(&mut self, condition: &[Index]) -> Option<Value<'c>> {
        let open: Condition =
            condition.iter().filter(|index| !index.is_never_negative()).cloned().collect();
        let (last, others) = open.split_last()?;
        Some(self.cached_one(Key::Test(open.clone()), |k| match k.test(others) {
            Some(earlier) => {
                let this = k.test(std::slice::from_ref(last)).expect("it is open");
                let both = k.apply(ScalarOp::And, &[earlier, this], Element::I1);
                k.mark_as_index(both)
            }
            None => {
                let (variable, bound) = (last - last.offset(), Index::from(last.offset()));
                let falls = variable.terms().iter().all(|(_, scale)| scale.is_at_most(-1));
                let sides = if falls { [bound, variable * -1] } else { [variable, bound * -1] };
                let sides = k.indices_alike(sides.each_ref());
                let test = k.b.apply(ScalarOp::GeI, &sides, Element::I1);
                k.mark_as_index(test)
            }
        }))
    }

    pub fn scalar(&mut self, value: Scalar) -> Value<'c> {
        self.cached_one(Key::Scalar(value), |k| k.b.scalar(value))
    }

    pub fn zeros(&mut self, element: Element, count: usize) -> Vec<Value<'c>> {
        vec![self.scalar(Scalar::number(element, 0)); count]
    }

    pub fn apply(&mut self, op: ScalarOp, args: &[Value<'c>], result: Element) -> Value<'c> {
        use ScalarOp::*;
        // Compilers of source warn of a comparison of a value with itself.
        if matches!(op, EqI | GeI | NeI | GtI | Xor) && args[0] == args[1] {
            return self.scalar(Scalar::int(result, matches!(op, EqI | GeI).into()));
        }
        self.cached_one(Key::Apply(op, args.to_vec(), result), |k| k.b.apply(op, args, result))
    }

    pub fn bitcast(&mut self, value: Value<'c>, to: Element) -> Value<'c> {
        self.cached_one(Key::Bitcast(value, to), |k| {
            k.b.op("arith.bitcast").operands(&[value]).value(to)
        })
    }

    /// 2 to the power of an f32 that is at most 15, by the hardware's own approximation.
    pub fn exp2(&mut self, value: Value<'c>) -> Value<'c> {
        self.b.op("math.exp2").operands(&[value]).value(Element::F32)
    }

    /// `sum + left * right`, fused for floats.
    pub fn multiply_add(
        &mut self,
        left: Value<'c>,
        right: Value<'c>,
        sum: Value<'c>,
        element: Element,
    ) -> Value<'c> {
        if element.is_float() {
            return self.b.apply(ScalarOp::Fma, &[left, right, sum], element);
        }
        let product = self.b.apply(ScalarOp::MulI, &[left, right], element);
        self.b.apply(ScalarOp::AddI, &[sum, product], element)
    }

    /// Builds a block of `op` as a scope of its own.
    fn block(&mut self, op: Op<'c>, block: usize, body: impl FnOnce(&mut Self) -> Vec<Value<'c>>) {
        let outer = self.b;
        self.b = outer.inside(op, block);
        self.scopes.push(Scope { owner: Some(op), ..Scope::default() });
        let values = body(self);
        self.b.yield_values(&values);
        self.scopes.pop();
        self.b = outer;
    }

    pub fn when(&mut self, condition: &[Index], body: impl FnOnce(&mut Self)) {
        let body = |k: &mut Self| {
            body(k);
            Vec::new()
        };
        self.choose(condition, &[], body, |_| Vec::new());
    }

    /// As [`Kernel::when`], for an index having one value.
    pub fn when_equal(&mut self, index: &Index, value: &Index, body: impl FnOnce(&mut Self)) {
        if (index - value).as_size().is_some() {
            return self.when(&[index - value, value - index], body);
        }
        let sides = self.indices_alike([index, value]);
        let op = self.b.if_op(self.b.apply(ScalarOp::EqI, &sides, Element::I1), &[]);
        self.attach_comment(op);
        self.block(op, 0, |k| {
            body(k);
            Vec::new()
        });
        self.block(op, 1, |_| Vec::new());
    }

    /// Values of these types, from `then` where the condition holds and from `otherwise` elsewhere.
    pub fn choose(
        &mut self,
        condition: &[Index],
        elements: &[Element],
        then: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        if condition.iter().any(Index::is_always_negative) {
            return otherwise(self);
        }
        let Some(test) = self.test(condition) else { return then(self) };
        let types: Vec<_> = elements.iter().map(|&element| self.b.ty(element)).collect();
        let op = self.b.if_op(test, &types);
        self.block(op, 0, then);
        self.block(op, 1, otherwise);
        op.results()
    }

    /// The same values where the condition holds, and what `change` makes of them elsewhere.
    pub(super) fn unless(
        &mut self,
        condition: &[Index],
        values: Vec<Value<'c>>,
        change: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        if condition.iter().any(Index::is_always_negative) {
            return change(self);
        }
        let Some(test) = self.test(condition) else { return values };
        let op = self.b.if_op(test, &values.iter().map(|it| it.ty()).collect::<Vec<_>>());
        self.attach_comment(op);
        self.block(op, 0, |_| values);
        self.block(op, 1, change);
        op.results()
    }

    /// What `change` makes of the values where `test` is true, and the same elsewhere.
    pub(super) fn provided(
        &mut self,
        test: Value<'c>,
        values: Vec<Value<'c>>,
        change: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let op = self.b.if_op(test, &values.iter().map(|it| it.ty()).collect::<Vec<_>>());
        self.attach_comment(op);
        self.block(op, 0, change);
        self.block(op, 1, |_| values);
        op.results()
    }

    /// `count` values from `then` where the condition holds, and zeros elsewhere.
    pub fn or_zeros(
        &mut self,
        condition: &[Index],
        element: Element,
        count: usize,
        then: impl FnOnce(&mut Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        self.choose(condition, &vec![element; count], then, |k| k.zeros(element, count))
    }

    /// A loop over `0..count` that carries values from round to round.
    pub fn fold(
        &mut self,
        count: impl Into<Size>,
        start: Vec<Value<'c>>,
        body: impl FnOnce(&mut Self, Index, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let count = count.into();
        if count == 1 {
            return body(self, Index::from(0), start);
        }
        self.fold_some(&count.into(), count, start, body)
    }

    /// Likewise for a `count` of at most `most`, which all threads of a workgroup agree on if the
    /// body has a barrier or a shuffle.
    pub fn fold_some(
        &mut self,
        count: &Index,
        most: Size,
        start: Vec<Value<'c>>,
        body: impl FnOnce(&mut Self, Index, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let bounds = [&0.into(), count, &1.into()].map(|bound| self.index(bound));
        self.fold_between(bounds, most, start, body)
    }

    /// `bounds` are the first number, the end and the step.
    pub(super) fn fold_between(
        &mut self,
        bounds: [Value<'c>; 3],
        most: Size,
        start: Vec<Value<'c>>,
        body: impl FnOnce(&mut Self, Index, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let types: Vec<_> = start.iter().map(|value| value.ty()).collect();
        let args = [&[self.b.ty(INDEX)], &types[..]].concat();
        let op = self
            .b
            .op("scf.for")
            .operands(&bounds)
            .operands(&start)
            .results(&types)
            .block(&args)
            .finish();
        self.attach_comment(op);
        self.block(op, 0, |k| {
            let args = k.b.block().args();
            k.loops.insert(args[0], op);
            let round = k.register(args[0], most);
            body(k, round, args[1..].to_vec())
        });
        op.results()
    }

    /// Keeps compilers of PTX from unrolling the loop with this counter. Its body is long already.
    pub fn keep_rolled(&self, round: &Index) {
        round.for_each_var(&mut |var| {
            if let (Var::Register(number), true) = (var, !self.machine.is_read) {
                let annotation = self.b.keyword("#llvm.loop_annotation<unroll = <disable = true>>");
                self.loops[&self.registers[number]].set_attr("loop_annotation", annotation);
            }
        });
    }

    pub fn repeat(&mut self, count: i64, body: impl FnOnce(&mut Self, Index)) {
        self.fold(count, Vec::new(), |k, round, _| {
            body(k, round);
            Vec::new()
        });
    }

    pub fn barrier(&mut self) {
        self.attach_comment(self.b.op("gpu.barrier").finish());
    }

    /// The value of the thread whose number in the subgroup differs by the bits of `mask`.
    pub fn shuffle(&mut self, value: Value<'c>, element: Element, mask: i64) -> Value<'c> {
        use {Element::*, ScalarOp::*};
        match element {
            I32 | F32 => {
                let [mask, width] =
                    [mask, self.machine.subgroup_size].map(|n| self.scalar(Scalar::int(I32, n)));
                let shuffle = self.b.op("gpu.shuffle").operands(&[value, mask, width]);
                let mode = self.b.keyword("#gpu<shuffle_mode xor>");
                shuffle
                    .attr("mode", mode)
                    .results(&[self.b.ty(element), self.b.ty(I1)])
                    .finish()
                    .result()
            }
            F64 | F16 | Bf16 => {
                let int = if element == F64 { I64 } else { I16 };
                let bits = self.bitcast(value, int);
                let moved = self.shuffle(bits, int, mask);
                self.bitcast(moved, element)
            }
            I48 | I64 => {
                let half = self.scalar(Scalar::int(I64, 32));
                let [low, high] = [value, self.apply(ShrUI, &[value, half], I64)].map(|part| {
                    let part = self.apply(TruncI, &[part], I32);
                    let moved = self.shuffle(part, I32, mask);
                    self.apply(ExtUI, &[moved], I64)
                });
                let high = self.apply(Shl, &[high, half], I64);
                self.apply(Or, &[low, high], I64)
            }
            I1 | I8 | I16 | Ui8 | Ui16 => {
                let wide = self.apply(ExtUI, &[value], I32);
                let moved = self.shuffle(wide, I32, mask);
                self.apply(TruncI, &[moved], element)
            }
            _ => unreachable!("{element} is missing here"),
        }
    }
}
