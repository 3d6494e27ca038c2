//! The function being written: instructions on typed values, branches, loops and calls. Methods take
//! `&self`, so that expressions nest.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use rspirv::dr::Instruction;
use rspirv::spirv::{Decoration, GlslStd450Op, Op, Word};

use super::module::{F32, Module, Section, T, U32, instruction};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Val {
    pub id: Word,
    pub ty: T,
}

/// A value, or a number of the other operand's type.
pub trait Second {
    fn like(self, c: &Code, ty: T) -> Val;
}

impl Second for Val {
    fn like(self, _: &Code, _: T) -> Val {
        self
    }
}

impl Second for u64 {
    fn like(self, c: &Code, ty: T) -> Val {
        c.constant(ty, self)
    }
}

pub struct Code {
    pub module: Module,
    /// Whether a function of the math library is being written.
    pub is_in_library: Cell<bool>,
    body: RefCell<Vec<Instruction>>,
    label: Cell<Word>,
    helpers: RefCell<HashMap<String, (Word, T)>>,
}

impl Code {
    pub fn new(module: Module) -> Code {
        let (is_in_library, body, label, helpers) = Default::default();
        Code { module, is_in_library, body, label, helpers }
    }

    pub fn statement(&self, op: Op, operands: &[u32]) {
        self.body.borrow_mut().push(instruction(op, None, None, operands));
    }

    /// An instruction whose result has the type with the id `ty`.
    pub fn raw(&self, op: Op, ty: Word, operands: &[u32]) -> Word {
        let id = self.module.id();
        self.body.borrow_mut().push(instruction(op, Some(ty), Some(id), operands));
        // A product that is rounded in one place and fused in another would not cancel itself.
        if [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv].contains(&op) {
            self.module.decorate(id, Decoration::NoContraction, &[]);
        }
        id
    }

    pub fn value(&self, op: Op, ty: T, operands: &[u32]) -> Val {
        Val { id: self.raw(op, self.module.ty(ty), operands), ty }
    }

    pub fn op(&self, op: Op, ty: T, operands: &[Val]) -> Val {
        self.value(op, ty, &operands.iter().map(|x| x.id).collect::<Vec<_>>())
    }

    pub fn binary(&self, op: Op, a: Val, b: impl Second) -> Val {
        self.op(op, a.ty, &[a, b.like(self, a.ty)])
    }

    pub fn compare(&self, op: Op, a: Val, b: impl Second) -> Val {
        self.op(op, T::Bool, &[a, b.like(self, a.ty)])
    }

    /// One of GLSL's functions, whose result has its operands' type.
    pub fn function(&self, function: GlslStd450Op, x: &[Val]) -> Val {
        self.function_to(function, x[0].ty, x)
    }

    pub fn function_to(&self, function: GlslStd450Op, ty: T, x: &[Val]) -> Val {
        let start = [self.module.functions(), function as u32].into_iter();
        self.value(Op::ExtInst, ty, &start.chain(x.iter().map(|x| x.id)).collect::<Vec<_>>())
    }

    pub fn cast(&self, x: Val, to: T) -> Val {
        if x.ty == to { x } else { self.op(Op::Bitcast, to, &[x]) }
    }

    pub fn constant(&self, ty: T, bits: u64) -> Val {
        let (m, halves) = (&self.module, [bits as u32, (bits >> 32) as u32]);
        let (op, operands) = match ty {
            T::Bool if bits & 1 == 1 => (Op::ConstantTrue, Vec::new()),
            T::Bool => (Op::ConstantFalse, Vec::new()),
            T::Words(_) => (Op::ConstantComposite, halves.map(|half| m.number(half)).into()),
            T::Int(64) | T::Signed(64) | T::Float(64) => (Op::Constant, halves.into()),
            _ => (Op::Constant, vec![halves[0]]),
        };
        Val { id: m.declare(op, Some(m.ty(ty)), &operands), ty }
    }

    pub fn number(&self, value: u32) -> Val {
        self.constant(U32, value.into())
    }

    pub fn lane(&self, vector: Val, at: u32) -> Val {
        let ty = if matches!(vector.ty, T::Floats(_)) { F32 } else { U32 };
        self.value(Op::CompositeExtract, ty, &[vector.id, at])
    }

    /// A vector's lanes. Anything else is its own one lane.
    pub fn lanes(&self, x: Val) -> Vec<Val> {
        let (T::Words(count) | T::Floats(count)) = x.ty else { return vec![x] };
        (0..count).map(|at| self.lane(x, at)).collect()
    }

    /// The reverse of [`Code::lanes`].
    pub fn vector(&self, lanes: &[Val]) -> Val {
        let count = lanes.len() as u32;
        match lanes {
            [only] => *only,
            _ if lanes[0].ty == F32 => self.op(Op::CompositeConstruct, T::Floats(count), lanes),
            _ => self.op(Op::CompositeConstruct, T::Words(count), lanes),
        }
    }

    pub fn select(&self, test: Val, then: Val, otherwise: impl Second) -> Val {
        // Before SPIR-V 1.4 one test cannot choose a vector.
        let pairs = self.lanes(then).into_iter().zip(self.lanes(otherwise.like(self, then.ty)));
        self.vector(
            &pairs.map(|(a, b)| self.op(Op::Select, a.ty, &[test, a, b])).collect::<Vec<_>>(),
        )
    }

    fn start(&self, label: Word) {
        self.body.borrow_mut().push(instruction(Op::Label, None, Some(label), &[]));
        self.label.set(label);
    }

    /// The values that `side` gives for 0 if the test holds, and for 1 if it does not.
    pub fn branch(
        &self,
        test: Val,
        mut side: impl FnMut(usize) -> Result<Vec<Val>>,
    ) -> Result<Vec<Val>> {
        let [then, otherwise, end] = [(); 3].map(|()| self.module.id());
        self.statement(Op::SelectionMerge, &[end, 0]);
        self.statement(Op::BranchConditional, &[test.id, then, otherwise]);
        let mut write = |number: usize, label: Word| -> Result<(Vec<Val>, Word)> {
            self.start(label);
            let values = side(number)?;
            self.statement(Op::Branch, &[end]);
            Ok((values, self.label.get()))
        };
        let ((first, from), (second, other)) = (write(0, then)?, write(1, otherwise)?);
        self.start(end);
        let phi = |(a, b): (Val, Val)| self.value(Op::Phi, a.ty, &[a.id, from, b.id, other]);
        Ok(first.into_iter().zip(second).map(phi).collect())
    }

    /// Repeats while the first of the carried values is below `end`. `body` gives the next ones.
    pub fn repeat(
        &self,
        start: &[Val],
        end: Val,
        body: impl FnOnce(&[Val]) -> Result<Vec<Val>>,
    ) -> Result<Vec<Val>> {
        let (before, [head, inside, again, after]) =
            (self.label.get(), [(); 4].map(|()| self.module.id()));
        self.statement(Op::Branch, &[head]);
        self.start(head);
        let first_phi = self.body.borrow().len();
        let carried: Vec<Val> = start.iter().map(|x| self.value(Op::Phi, x.ty, &[])).collect();
        let goes_on = self.compare(Op::SLessThan, carried[0], end);
        self.statement(Op::LoopMerge, &[after, again, 0]);
        self.statement(Op::BranchConditional, &[goes_on.id, inside, after]);
        self.start(inside);
        let next = body(&carried)?;
        self.statement(Op::Branch, &[again]);
        self.start(again);
        self.statement(Op::Branch, &[head]);
        self.start(after);
        for ((phi, first), next) in
            self.body.borrow_mut()[first_phi..].iter_mut().zip(start).zip(next)
        {
            let operands = [first.id, before, next.id, again];
            *phi = instruction(Op::Phi, phi.result_type, phi.result_id, &operands);
        }
        Ok(carried)
    }

    /// Writes the function `id`, even in the middle of another. Returns the type of its result.
    pub fn define(
        &self,
        id: Word,
        name: &str,
        types: &[T],
        body: impl FnOnce(&[Val]) -> Result<Option<Val>>,
    ) -> Result<Option<T>> {
        let (m, outer) = (&self.module, (self.body.take(), self.label.get()));
        let parameters: Vec<Val> =
            types.iter().map(|&ty| self.value(Op::FunctionParameter, ty, &[])).collect();
        self.start(m.id());
        let result = body(&parameters)?;
        match result {
            Some(value) => self.statement(Op::ReturnValue, &[value.id]),
            None => self.statement(Op::Return, &[]),
        }
        self.statement(Op::FunctionEnd, &[]);

        let returns =
            result.map_or_else(|| m.declare(Op::TypeVoid, None, &[]), |value| m.ty(value.ty));
        let signature: Vec<Word> =
            [returns].into_iter().chain(types.iter().map(|&ty| m.ty(ty))).collect();
        let head = [0, m.declare(Op::TypeFunction, None, &signature)];
        m.name(id, name);
        m.add(Section::Functions, instruction(Op::Function, Some(returns), Some(id), &head));
        self.body.replace(outer.0).into_iter().for_each(|each| m.add(Section::Functions, each));
        self.label.set(outer.1);
        Ok(result.map(|value| value.ty))
    }

    /// Calls a function, which `body` writes if this is the first call.
    pub fn call(
        &self,
        name: &str,
        x: &[Val],
        body: impl FnOnce(&[Val]) -> Result<Val>,
    ) -> Result<Val> {
        let known = self.helpers.borrow().get(name).copied();
        let (id, ty) = match known {
            Some(known) => known,
            None => {
                let (id, types) = (self.module.id(), x.iter().map(|x| x.ty).collect::<Vec<_>>());
                let ty = self.define(id, name, &types, |x| body(x).map(Some))?.unwrap_or(T::Bool);
                self.helpers.borrow_mut().insert(name.into(), (id, ty));
                (id, ty)
            }
        };
        let operands: Vec<Word> = [id].into_iter().chain(x.iter().map(|x| x.id)).collect();
        Ok(self.value(Op::FunctionCall, ty, &operands))
    }
}

macro_rules! shorthands {
    ($($name:ident = $way:ident $op:ident,)*) => {
        impl Code {
            $(pub fn $name(&self, a: Val, b: impl Second) -> Val { self.$way(Op::$op, a, b) })*
        }
    };
}

shorthands! {
    add = binary IAdd, sub = binary ISub, mul = binary IMul,
    and = binary BitwiseAnd, or = binary BitwiseOr, xor = binary BitwiseXor,
    shl = binary ShiftLeftLogical, shr = binary ShiftRightLogical,
    equal = compare IEqual, below = compare ULessThan, above = compare UGreaterThan,
    both = binary LogicalAnd, either = binary LogicalOr,
}
