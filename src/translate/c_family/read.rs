//! Reads a `gpu.func` into a tree: its variables, loops and branches. A value that is used once
//! becomes part of the expression that uses it.

use std::collections::{HashMap, HashSet};

use melior::ir::TypeLike;

use super::forward::forward;
use super::language::Language;
use super::names::Namer;
use super::operations::type_of;
use super::tree::{Argument, Expr, INT, Kernel, Kind, Qualifier, Space, Statement, Type, Variable};
use super::updates::update_in_place;
use super::uses::{Uses, has_effect};
use crate::error::{Error, Result};
use crate::generate::{
    COMMENT, NAME, NOT_NEGATIVE, OCCUPANCY, READ_ONLY, TENSOR_MAPS, TENSOR_TYPE, UNIFORM, UNROLLED,
};
use crate::graph::size::Factor;
use crate::mlir::{Attr, BlockRef, Op, SIZE, Value, describe_tensor};
use crate::translate::shared_memory::layout;

/// The longest expression, in characters, that is written where it is used.
const INLINE_LIMIT: usize = 64;

/// Likewise for an index that is used more than once, and has no name to give.
const REPEAT_LIMIT: usize = 34;

pub struct Reader<'c> {
    pub language: &'static Language,
    uses: Uses<'c>,
    values: HashMap<Value<'c>, Expr>,
    /// For the arguments.
    namer: Namer,
    hints: Vec<String>,
    /// The old value of each that updates one.
    replaces: HashMap<Variable, Variable>,
    pub statements: Vec<Statement>,
    /// The variables that generators made.
    pub arrays: HashSet<Variable>,
    /// The names of the kernel's.
    pub tensor_maps: Vec<String>,
    /// Where each shared buffer starts, in bytes.
    pub shared: HashMap<Value<'c>, i64>,
    /// Whether the threads of a workgroup may have taken different ways to here.
    pub is_divergent: bool,
    /// The values that, if they are products, must say that they are rounded.
    pub summed: HashSet<Value<'c>>,
}

/// What a compiler might see through, to fuse an operand with a sum.
const SUMS: [&str; 5] = ["arith.addf", "arith.subf", "arith.negf", "arith.select", "scf.yield"];

pub fn read(kernel: Op, language: &'static Language) -> Result<Kernel> {
    let is_sum = |op: &Op| language.fuses_products && SUMS.iter().any(|name| op.is(name));
    let mut reader = Reader {
        language,
        uses: Uses::of(kernel),
        values: HashMap::new(),
        namer: Namer::default(),
        hints: Vec::new(),
        replaces: HashMap::new(),
        statements: Vec::new(),
        arrays: HashSet::new(),
        tensor_maps: Vec::new(),
        shared: layout(kernel).0.into_iter().map(|(op, _, offset)| (op.result(), offset)).collect(),
        is_divergent: false,
        summed: kernel.descendants().into_iter().filter(is_sum).flat_map(Op::operands).collect(),
    };
    let (block, mut buffers, mut parameters) = (kernel.blocks()[0], Vec::new(), Vec::new());
    for (arg, attributes) in block.args().into_iter().zip(kernel.get("arg_attrs", Attr::list)?) {
        let name = attributes.field(NAME).and_then(Attr::string);
        if arg.ty().is_mem_ref() {
            buffers.push(reader.buffer(arg, name, attributes)?);
        } else {
            parameters.push(reader.parameter(arg, name, attributes)?);
        }
    }
    for map in kernel.attr(TENSOR_MAPS).and_then(Attr::list).unwrap_or_default() {
        let binding =
            map.field("binding").and_then(Attr::int).and_then(|it| buffers.get(it as usize));
        let binding = binding.ok_or_else(|| cannot_print("a tensor map of no tensor"))?;
        reader.tensor_maps.push(reader.namer.name(&format!("{}_map", binding.name)));
    }
    let (mut body, _) = reader.block(block)?;
    update_in_place(&mut body, &reader.replaces);
    forward(&mut body, &reader.arrays);
    let (Reader { tensor_maps, hints, .. }, occupancy) =
        (reader, kernel.attr(OCCUPANCY).and_then(Attr::int));
    Ok(Kernel { tensor_maps, occupancy, buffers, parameters, body, hints })
}

pub fn cannot_print(what: impl std::fmt::Display) -> Error {
    Error::internal(format!("{what} cannot be written as source code"))
}

fn given_name(value: Value) -> Option<String> {
    value.defining_op()?.attr(NAME)?.string()
}

impl<'c> Reader<'c> {
    fn buffer(
        &mut self,
        arg: Value<'c>,
        name: Option<String>,
        attributes: Attr,
    ) -> Result<Argument> {
        let (to, writable) = (type_of(arg.ty())?.into(), attributes.field(READ_ONLY).is_none());
        let (name, ty) = (
            self.namer.name(name.as_deref().unwrap_or("buffer")),
            Type::Pointer { to, space: Space::Global, writable },
        );
        let tensor = attributes.field(TENSOR_TYPE).and_then(Attr::as_type).map(describe_tensor);
        self.values.insert(arg, Expr::name(&name, ty.clone(), Qualifier::Uniform));
        Ok(Argument {
            name,
            ty,
            meaning: tensor.transpose()?.map(|ty| ty.to_string()).unwrap_or_default(),
        })
    }

    fn parameter(
        &mut self,
        arg: Value<'c>,
        name: Option<String>,
        attributes: Attr,
    ) -> Result<Argument> {
        let size = attributes
            .field(SIZE)
            .and_then(Attr::size)
            .ok_or_else(|| cannot_print("a parameter with no size"))?;
        let name = self.namer.name(&name.unwrap_or_else(|| {
            match size.as_factor().map(|it| it.measured().unwrap_or(it)) {
                Some(Factor::Dimension(argument, axis)) => format!("arg{argument}_dim{axis}"),
                Some(Factor::Register(_)) => "rounds".into(),
                _ => "size".into(),
            }
        }));
        let field = Expr::new(INT, Kind::Parameter(name.clone()), Vec::new());
        self.values.insert(arg, Expr { qualifier: Qualifier::Uniform, ..field });
        Ok(Argument { name, ty: INT.into(), meaning: size.to_string() })
    }

    pub fn get(&self, value: Value<'c>) -> Result<Expr> {
        self.values.get(&value).cloned().ok_or_else(|| cannot_print("a value that is not defined"))
    }

    pub fn is_needed(&self, value: Value<'c>) -> bool {
        self.uses.is_needed(value)
    }

    /// What people call a variable or an argument.
    pub fn hint(&self, expr: &Expr) -> String {
        match &expr.kind {
            Kind::Variable(variable) => self.hints[variable.0].clone(),
            Kind::Name(name) => name.clone(),
            _ => expr.operands.first().map_or("value".into(), |first| self.hint(first)),
        }
    }

    /// Calls the nameless parts of a `position` after the `buffer` that it is in.
    pub fn name_offsets(&mut self, buffer: &Expr, position: &Expr) {
        let own = self.hint(buffer);
        let name =
            own.strip_suffix("_tile").map_or(format!("{own}_offset"), |it| format!("{it}_place"));
        position.walk(&mut |expr| {
            if let Some(Variable(number)) =
                expr.as_variable().filter(|it| self.hints[it.0] == "offset")
            {
                self.hints[number].clone_from(&name);
            }
        });
    }

    /// Says what a value is. Its expression must give the same wherever in the block it stands.
    pub fn define(&mut self, value: Value<'c>, expr: Expr, hint: &str) {
        let has = |name| value.defining_op().is_some_and(|op| op.attr(name).is_some());
        let is_index = expr.ty == INT.into()
            && (has(NOT_NEGATIVE) || has("overflowFlags") && hint == "offset");
        let limit = match self.uses.is_used_once(value) {
            true => INLINE_LIMIT,
            false if is_index && matches!(expr.kind, Kind::Infix(_)) => REPEAT_LIMIT,
            false => 0,
        };
        // Indices that differ by a number should look it.
        let is_shifted =
            is_index && expr.kind == Kind::Infix("+") && expr.operands[1].as_int().is_some();
        let is_short = expr.is_trivial() || is_shifted || expr.length() <= limit;
        let is_alias = expr.as_variable().is_some();
        if expr.qualifier == Qualifier::Constant || is_alias || (is_short && !has(NAME)) {
            self.values.insert(value, expr);
        } else {
            self.define_here(value, expr, hint);
        }
    }

    /// Likewise for an expression that must be evaluated now, such as a read of shared memory.
    pub fn define_here(&mut self, value: Value<'c>, expr: Expr, hint: &str) {
        let hint = given_name(value).unwrap_or(hint.into());
        let variable = self.declare(&hint, expr.ty.clone(), false, Some(expr));
        self.values.insert(value, variable);
    }

    /// Likewise for an array that a generator made.
    pub fn define_array(&mut self, value: Value<'c>, ty: Type) {
        let variable = self.declare(&given_name(value).unwrap_or("values".into()), ty, true, None);
        self.arrays.extend(variable.as_variable());
        self.values.insert(value, variable);
    }

    /// Likewise for the next step of a running value, which `step` makes from the old one.
    pub fn define_update(
        &mut self,
        value: Value<'c>,
        mut old: Expr,
        step: impl FnOnce(Expr) -> Result<Expr>,
    ) -> Result<()> {
        let (hint, ty) = (given_name(value).unwrap_or("acc".into()), type_of(value.ty())?);
        if old.as_variable().is_none() || old.ty != ty {
            let is_constant = old.qualifier == Qualifier::Constant;
            old = self.declare(&hint, ty.clone(), false, Some(old));
            // Before the first step's operands, so that the first step looks like the others.
            let is_operand = |earlier: &&Statement| match earlier {
                Statement::Declare { value: Some(value), .. } => {
                    value.qualifier != Qualifier::Constant
                }
                _ => false,
            };
            let operands = self.statements.iter().rev().skip(1).take_while(is_operand).count();
            let first = self.statements.len() - 1 - operands * usize::from(is_constant);
            self.statements[first..].rotate_right(1);
        }
        let new = self.declare(&hint, ty, false, Some(step(old.clone())?));
        self.replaces.extend(new.as_variable().zip(old.as_variable()));
        self.values.insert(value, new);
        Ok(())
    }

    /// Likewise for a vector whose lanes are worth a line each.
    pub fn define_lanes(&mut self, value: Value<'c>, vector: Expr) {
        let hint = given_name(value).unwrap_or("lanes".into());
        let variable = self.declare(&hint, vector.ty, true, None);
        for (lane, value) in (0..).zip(vector.operands) {
            self.statements
                .push(Statement::Assign(variable.clone().item(Expr::int(INT, lane)), value));
        }
        self.values.insert(value, variable);
    }

    fn declare(&mut self, hint: &str, ty: Type, mutable: bool, value: Option<Expr>) -> Expr {
        let fixed = value.as_ref().filter(|_| !mutable).map(|value| value.qualifier);
        let qualifier = fixed.map_or(Qualifier::Varying, |own| own.max(Qualifier::Uniform));
        let (variable, value) =
            (Variable::new(&mut self.hints, hint), value.map(|value| value.cast(ty.clone())));
        self.statements.push(Statement::Declare { variable, ty: ty.clone(), mutable, value });
        Expr { qualifier, ..variable.of(ty) }
    }

    /// A block's statements, and the values that it yields.
    fn block(&mut self, block: BlockRef<'c>) -> Result<(Vec<Statement>, Vec<Value<'c>>)> {
        let outer = std::mem::take(&mut self.statements);
        for op in block.ops() {
            if !op.results().iter().any(|&result| self.is_needed(result)) && !has_effect(op) {
                continue;
            }
            match op.name().as_str() {
                "scf.if" => self.branch(op),
                "scf.for" => self.repeat(op),
                _ => self.operation(op),
            }
            .map_err(|error| error.or_at(op.place()))?;
        }
        let yielded = block.ops().last().map(|end| end.operands()).unwrap_or_default();
        Ok((std::mem::replace(&mut self.statements, outer), yielded))
    }

    /// An inner block's statements, and what it yields in the positions `wanted`.
    fn inner(
        &mut self,
        block: BlockRef<'c>,
        wanted: &[usize],
        is_varying: bool,
    ) -> Result<(Vec<Statement>, Vec<Expr>)> {
        let was_divergent = self.is_divergent;
        self.is_divergent |= is_varying;
        let (statements, yielded) = self.block(block)?;
        self.is_divergent = was_divergent;
        Ok((statements, wanted.iter().map(|&i| self.get(yielded[i])).collect::<Result<_>>()?))
    }

    fn needed_results(&self, op: Op<'c>) -> Vec<usize> {
        (0..op.results().len()).filter(|&i| self.is_needed(op.results()[i])).collect()
    }

    fn branch(&mut self, op: Op<'c>) -> Result<()> {
        let (test, wanted, results) =
            (self.get(op.operand(0))?, self.needed_results(op), op.results());
        let is_uniform = op.operand(0).defining_op().is_some_and(|it| it.attr(UNIFORM).is_some());
        let is_varying = test.qualifier == Qualifier::Varying && !is_uniform;
        self.statements.extend(op.attr(COMMENT).and_then(Attr::string).map(Statement::Comment));
        let (mut then, first) = self.inner(op.blocks()[0], &wanted, is_varying)?;
        let (mut otherwise, second) = self.inner(op.blocks()[1], &wanted, is_varying)?;
        let is_load = |value: &&Expr| value.kind == Kind::Item && value.root().is_none();
        let hint = match (op.attr(NAME).and_then(Attr::string), first.first()) {
            (Some(given), _) => given,
            (_, value) if let Some(load) = value.filter(is_load) => loaded_from(&self.hint(load)),
            (_, value) if let Some(variable) = value.and_then(Expr::root) => {
                self.hints[variable.0].clone()
            }
            _ => "value".into(),
        };
        if then.is_empty() && otherwise.is_empty() && wanted.len() == 1 {
            let value = test.select(first[0].clone(), second[0].clone());
            self.define(results[wanted[0]], value, &hint);
            return Ok(());
        }
        if let Some(vector) =
            masked_vector(&test, &then, [&first, &second]).filter(|_| otherwise.is_empty())
        {
            let vector = self.declare(&hint, vector.ty.clone(), false, Some(vector));
            for (&i, lane) in wanted.iter().zip(first) {
                self.values.insert(results[i], vector.clone().item(lane.operands[1].clone()));
            }
            return Ok(());
        }
        for ((&i, first), second) in wanted.iter().zip(first).zip(second) {
            let ty = type_of(results[i].ty())?;
            let [first, second] = [first, second].map(|value| value.cast(ty.clone()));
            let start = (second.qualifier == Qualifier::Constant).then(|| second.clone());
            let variable = self.declare(&hint, ty, true, start.clone());
            then.push(Statement::Assign(variable.clone(), first));
            otherwise.extend(start.is_none().then(|| Statement::Assign(variable.clone(), second)));
            self.values.insert(results[i], variable);
        }
        self.statements.push(match then.is_empty() {
            true => Statement::If(test.negated(), otherwise, then),
            false => Statement::If(test, then, otherwise),
        });
        Ok(())
    }

    fn repeat(&mut self, op: Op<'c>) -> Result<()> {
        self.statements.extend(op.attr(COMMENT).and_then(Attr::string).map(Statement::Comment));
        let (operands, results, args) = (op.operands(), op.results(), op.blocks()[0].args());
        let mut stride = vec![self.get(operands[0])?.cast(INT), self.get(operands[2])?.cast(INT)];
        if stride.iter().map(Expr::as_int).eq([Some(0), Some(1)]) {
            stride.clear();
        }
        let (end, wanted, mut variables) =
            (self.get(operands[1])?, self.needed_results(op), Vec::new());
        for &i in &wanted {
            // A sum that only passes through an inner loop stays in its variable.
            let (start, from) = (self.get(operands[3 + i])?, operands[3 + i]);
            let is_carried = from.defining_op().is_none_or(|op| op.is("scf.for"))
                && start.qualifier == Qualifier::Varying;
            let variable = match is_carried && self.uses.is_used_once(from) {
                true => start,
                false => {
                    let next = op.blocks()[0].ops().last().map(|end| end.operand(i));
                    let hint =
                        next.filter(|next| next.defining_op().is_some_and(|op| !op.is("scf.for")));
                    let hint = hint.and_then(given_name).unwrap_or("acc".into());
                    self.declare(&hint, type_of(results[i].ty())?, true, Some(start))
                }
            };
            self.values.extend([(args[1 + i], variable.clone()), (results[i], variable.clone())]);
            variables.push(variable);
        }
        let hint = op.attr(NAME).and_then(Attr::string).unwrap_or("step".into());
        let (counter, qualifier) =
            (Variable::new(&mut self.hints, &hint), end.qualifier.max(Qualifier::Uniform));
        self.values.insert(args[0], Expr { qualifier, ..counter.of(INT) });
        let (body, yielded) = self.block(op.blocks()[0])?;

        let outer = std::mem::replace(&mut self.statements, body);
        let mut next: Vec<Expr> =
            wanted.iter().map(|&i| self.get(yielded[i])).collect::<Result<_>>()?;
        // All change at once, so a value that reads an earlier variable is taken first.
        for (i, value) in next.iter_mut().enumerate() {
            if variables[..i]
                .iter()
                .any(|earlier| earlier.root().is_some_and(|it| value.mentions(it)))
            {
                *value = self.declare("next", value.ty.clone(), false, Some(value.clone()));
            }
        }
        let changes = variables.into_iter().zip(next).filter(|(variable, value)| variable != value);
        self.statements.extend(
            changes.map(|(variable, value)| {
                Statement::Assign(variable.clone(), value.cast(variable.ty))
            }),
        );
        let body = std::mem::replace(&mut self.statements, outer);
        let (end, unrolled) = (end.cast(INT), op.attr(UNROLLED).is_some());
        self.statements.push(Statement::For { counter, end, stride, body, unrolled });
        Ok(())
    }
}

/// If a branch only reads a vector for its lanes, and gives zeros otherwise: all of that as a vector.
fn masked_vector(test: &Expr, then: &[Statement], [lanes, others]: [&[Expr]; 2]) -> Option<Expr> {
    let [Statement::Declare { variable, value: Some(vector), ty: Type::Value(_, 2..), .. }] = then
    else {
        return None;
    };
    let is_lane = |lane: &Expr| lane.kind == Kind::Item && lane.root() == Some(*variable);
    (lanes.iter().all(is_lane) && others.iter().all(Expr::is_zero))
        .then(|| test.clone().select(vector.clone(), Expr::zeros(vector.ty.clone())))
}

/// A name for what is read from a buffer.
pub fn loaded_from(buffer: &str) -> String {
    match buffer.strip_suffix("_tile") {
        Some(short @ ("a" | "b")) => short.into(),
        short => format!("{}_value", short.unwrap_or(buffer)),
    }
}
