//! The one printer of the C family.

use std::collections::HashMap;

use tosac_runtime::manifest;

use super::language::Language;
use super::names::{Namer, comment};
use super::operations::{GROUP, SHARED, THREAD};
use super::read::cannot_print;
use super::tree::{Expr, INT, Kernel, Kind, Scalar, Space, Statement, Type, Variable};
use crate::error::Result;

const WIDTH: usize = 100;

/// How tightly an expression binds. Bit operators share a level, so that brackets show their order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Select,
    Logic,
    Comparison,
    Bits,
    Sum,
    Product,
    Prefix,
    Atom,
}

pub struct Printer {
    pub language: &'static Language,
    pub text: String,
    namer: Namer,
    hints: Vec<String>,
    names: HashMap<Variable, String>,
}

/// The name of a kernel's parameter block.
pub fn sizes_struct(kernel: &str) -> String {
    format!("{kernel}_sizes")
}

/// The space to break a line at: inside few brackets, and as late as `room` allows.
fn best_break(line: &str, room: usize) -> Option<usize> {
    let (mut depth, mut places) = (0, Vec::new());
    for (at, character) in line.char_indices().take_while(|(at, _)| *at <= room) {
        depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
        let is_before = |marks: &[&str]| marks.iter().any(|mark| line[at..].starts_with(mark));
        let binding = match character {
            ' ' if line[..at].ends_with(" =") && line.len() - at + 4 <= room => -1,
            ' ' if line[..at].ends_with(',') || is_before(&[" ? ", " : "]) => 0,
            ' ' if is_before(&[" && ", " || "]) => 1,
            ' ' if is_before(&[" + ", " - "]) => 2,
            _ => continue,
        };
        places.push((binding >= 0 && at < room / 3, depth, binding, std::cmp::Reverse(at)));
    }
    places.into_iter().min().map(|place| place.3.0)
}

fn counted(count: &str, thing: &str) -> String {
    format!("{count} {thing}{}", if count == "1" { "" } else { "s" })
}

impl Printer {
    pub fn new(language: &'static Language) -> Printer {
        let (namer, hints, names) = Default::default();
        Printer { language, text: String::new(), namer, hints, names }
    }

    /// Adds a line, broken where it is too long.
    pub fn line(&mut self, depth: usize, line: &str) {
        let (mut rest, mut indent) = (line, 2 * depth);
        while indent + rest.len() > WIDTH && !line.contains("//") {
            let Some(at) = best_break(rest, WIDTH.saturating_sub(indent)) else { break };
            self.text += &format!("{:indent$}{}\n", "", &rest[..at]);
            (rest, indent) = (&rest[at + 1..], 2 * depth + 4);
        }
        self.text += &format!("{:indent$}{rest}\n", "");
    }

    /// Adds a comment of as many lines as it takes.
    pub fn paragraph(&mut self, depth: usize, text: &str) {
        self.filled(depth, comment(text).split_inclusive(' '));
    }

    fn filled<'t>(&mut self, depth: usize, words: impl Iterator<Item = &'t str>) {
        let mut line = String::new();
        for word in words {
            if 2 * depth + line.len() + word.len() > WIDTH - 3 && !line.is_empty() {
                self.line(depth, format!("// {}", std::mem::take(&mut line)).trim_end());
            }
            line += word;
        }
        self.line(depth, format!("// {line}").trim_end());
    }

    pub fn kernel(
        &mut self,
        kernel: &Kernel,
        entry: &manifest::Kernel,
        groups: &str,
    ) -> Result<()> {
        let (name, threads, has_slots) =
            (&entry.name, entry.workgroup_size[0], self.language.has_slots);
        if !kernel.parameters.is_empty() {
            self.line(0, &format!("struct {} {{", sizes_struct(name)));
            for field in &kernel.parameters {
                self.line(1, &format!("int {};  // {}", field.name, comment(&field.meaning)));
            }
            self.line(0, "};\n");
        }
        self.paragraph(0, &format!("{name}: {}.", entry.schedule));
        let shared = (entry.shared_bytes > 0)
            .then(|| format!(", with {} bytes of shared memory", entry.shared_bytes));
        self.paragraph(
            0,
            &format!(
                "Launch {} of {threads} threads{}.",
                counted(groups, "workgroup"),
                shared.clone().unwrap_or_default()
            ),
        );
        self.filled(
            0,
            format!("From {}.", comment(&entry.sources.join(", "))).split_inclusive(", "),
        );

        let map = |name| (format!("const __grid_constant__ TensorMap {name}"), "");
        let mut arguments: Vec<_> = kernel.tensor_maps.iter().map(map).collect();
        let slot = |number: usize| {
            if has_slots { format!(" [[buffer({number})]]") } else { String::new() }
        };
        for (number, buffer) in kernel.buffers.iter().enumerate() {
            let (ty, restrict) =
                (self.ty(&buffer.ty)?, if has_slots { "" } else { " __restrict__" });
            arguments.push((
                format!("{ty}{restrict} {}{}", buffer.name, slot(number)),
                buffer.meaning.as_str(),
            ));
        }
        if !kernel.parameters.is_empty() {
            let block = Type::Struct(sizes_struct(name));
            let ty = match has_slots {
                true => self.ty(&Type::Pointer {
                    to: block.into(),
                    space: Space::Parameters,
                    writable: false,
                })?,
                false => format!("const {}", self.ty(&block)?),
            };
            arguments.push((format!("{ty} sizes{}", slot(kernel.buffers.len())), ""));
        }
        if has_slots {
            let [group, thread] = [GROUP, THREAD].map(|word| self.language.word(word));
            arguments.extend(
                shared
                    .iter()
                    .map(|_| (format!("threadgroup uchar* {SHARED} [[threadgroup(0)]]"), "")),
            );
            arguments.push((format!("uint {group} [[threadgroup_position_in_grid]]"), ""));
            arguments.push((format!("uint {thread} [[thread_position_in_threadgroup]]"), ""));
            self.line(
                0,
                &format!("[[max_total_threads_per_threadgroup({threads})]]\nkernel void {name}("),
            );
        } else {
            let least = kernel.occupancy.map(|it| format!(", {it}")).unwrap_or_default();
            self.line(0, &format!("KERNEL void __launch_bounds__({threads}{least}) {name}("));
        }
        for (number, (argument, meaning)) in arguments.iter().enumerate() {
            let end = if number + 1 == arguments.len() { ") {" } else { "," };
            let meaning = if meaning.is_empty() {
                String::new()
            } else {
                format!("  // {}", comment(meaning))
            };
            self.line(2, &format!("{argument}{end}{meaning}"));
        }
        let mut unused: Vec<&str> = kernel.buffers.iter().map(|buffer| &*buffer.name).collect();
        unused.extend((!kernel.parameters.is_empty()).then_some("sizes"));
        unused.extend([GROUP, THREAD].into_iter().filter(|_| has_slots));
        let mut look = |expr: &Expr| match &expr.kind {
            Kind::Name(used) => unused.retain(|name| name != used),
            Kind::Parameter(_) => unused.retain(|name| *name != "sizes"),
            _ => {}
        };
        kernel.body.iter().for_each(|statement| statement.walk(&mut look));
        for name in unused {
            self.line(1, &format!("(void){};", self.language.word(name)));
        }
        (self.namer, self.hints) = (Namer::default(), kernel.hints.clone());
        let names = kernel.buffers.iter().map(|buffer| &buffer.name).chain(&kernel.tensor_maps);
        names.for_each(|name| drop(self.namer.name(name)));
        self.statements(1, &kernel.body)?;
        self.line(0, "}\n");
        Ok(())
    }

    fn statements(&mut self, depth: usize, statements: &[Statement]) -> Result<()> {
        let scope = self.namer.open_scope();
        statements.iter().try_for_each(|statement| self.statement(depth, statement))?;
        self.namer.close_scope(scope);
        Ok(())
    }

    fn name(&mut self, variable: Variable) -> String {
        let name = self.namer.name(&self.hints[variable.0]);
        self.names.insert(variable, name.clone());
        name
    }

    fn statement(&mut self, depth: usize, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Comment(text) => {
                self.text += if self.text.ends_with("{\n") { "" } else { "\n" };
                self.paragraph(depth, text);
            }
            Statement::Declare { variable, ty, mutable, value } => {
                let text = |value: &Expr| match value.kind {
                    Kind::Vector if value.is_zero() => Ok("{}".into()),
                    _ => self.expr(value, Level::Select),
                };
                let start = value.as_ref().map(text).transpose()?;
                let (mut name, mut ty) = (self.name(*variable), ty);
                while let Type::Array(item, count) = ty {
                    (name, ty) = (format!("{name}[{count}]"), item);
                }
                let declared = match (self.ty(ty)?, ty) {
                    (spelled, _) if *mutable => spelled,
                    (spelled, Type::Pointer { .. }) => format!("{spelled} const"),
                    (spelled, _) => format!("const {spelled}"),
                };
                let start = start.map(|value| format!(" = {value}")).unwrap_or_default();
                self.line(depth, &format!("{declared} {name}{start};"));
            }
            Statement::Assign(..) | Statement::Do(_) => self.line(depth, &self.simple(statement)?),
            Statement::If(test, then, otherwise) => {
                let head = format!("if ({})", self.expr(test, Level::Select)?);
                if otherwise.is_empty() {
                    return self.headed(depth, &head, then);
                }
                self.line(depth, &format!("{head} {{"));
                self.statements(depth + 1, then)?;
                self.line(depth, "} else {");
                self.statements(depth + 1, otherwise)?;
                self.line(depth, "}");
            }
            Statement::For { counter, end, stride, body, unrolled } => {
                let (end, scope) = (self.expr(end, Level::Sum)?, self.namer.open_scope());
                if *unrolled {
                    self.hints[counter.0] = self.namer.free_counter().into();
                    self.line(depth, "#pragma unroll");
                }
                let name = self.name(*counter);
                let (start, next) = match &stride[..] {
                    [start, step] => {
                        (self.bare(start)?.0, format!("{name} += {}", self.bare(step)?.0))
                    }
                    _ => ("0".into(), format!("++{name}")),
                };
                self.headed(
                    depth,
                    &format!("for (int {name} = {start}; {name} < {end}; {next})"),
                    body,
                )?;
                self.namer.close_scope(scope);
            }
        }
        Ok(())
    }

    /// A branch or a loop, on one line if it is that short.
    fn headed(&mut self, depth: usize, head: &str, body: &[Statement]) -> Result<()> {
        if let [only @ (Statement::Assign(..) | Statement::Do(_))] = body {
            let line = format!("{head} {}", self.simple(only)?);
            if 2 * depth + line.len() <= WIDTH {
                self.line(depth, &line);
                return Ok(());
            }
        }
        // A nest of unrolled loops needs only its innermost braces.
        if let [Statement::For { unrolled: true, .. }] = body
            && head.starts_with("for")
        {
            self.line(depth, head);
            return self.statements(depth + 1, body);
        }
        self.line(depth, &format!("{head} {{"));
        self.statements(depth + 1, body)?;
        self.line(depth, "}");
        Ok(())
    }

    /// An assignment or a call.
    fn simple(&self, statement: &Statement) -> Result<String> {
        let text = |expr: &Expr| self.expr(expr, Level::Select);
        Ok(match statement.parts().0[..] {
            [to, value] => match (&value.kind, &value.operands[..]) {
                (Kind::Infix(operator @ ("+" | "*")), [left, right])
                    if text(left)? == text(to)? =>
                {
                    format!("{} {operator}= {};", text(to)?, text(right)?)
                }
                _ => format!("{} = {};", text(to)?, text(value)?),
            },
            [call] => format!("{};", text(call)?),
            _ => return Err(cannot_print("this statement")),
        })
    }

    pub fn ty(&self, ty: &Type) -> Result<String> {
        let language = self.language;
        Ok(match ty {
            Type::Value(scalar, 1) => language.scalar(*scalar),
            Type::Value(_, 5..) if language.vector.is_none() => {
                return Err(cannot_print("so long a vector"));
            }
            Type::Value(scalar, lanes) => language.vector_name(*scalar, *lanes),
            Type::Pointer { to, space, writable } => match ((language.space)(*space), self.ty(to)?)
            {
                (space, to) if *writable => format!("{space}{to}*"),
                ("", to) => format!("const {to}*"),
                (space, to) => format!("{space}{to} const*"),
            },
            Type::Array(..) => return Err(cannot_print("an array that is not a variable")),
            Type::Struct(name) => name.clone(),
            Type::Void => "void".into(),
        })
    }

    /// The expression, in brackets if it binds less tightly than `needed`.
    fn expr(&self, expr: &Expr, needed: Level) -> Result<String> {
        let (text, level) = self.bare(expr)?;
        Ok(if level < needed { format!("({text})") } else { text })
    }

    fn bare(&self, expr: &Expr) -> Result<(String, Level)> {
        let listed = || {
            expr.operands
                .iter()
                .map(|x| self.expr(x, Level::Select))
                .collect::<Result<Vec<_>>>()
                .map(|all| all.join(", "))
        };
        let atom = match (&expr.kind, &expr.operands[..]) {
            (Kind::Name(name), _) => self.language.word(name).into(),
            (Kind::Parameter(name), _) => {
                format!("sizes{}{name}", if self.language.has_slots { "->" } else { "." })
            }
            (Kind::Variable(variable), _) => self
                .names
                .get(variable)
                .ok_or_else(|| cannot_print("a variable with no place"))?
                .clone(),
            (Kind::Int(value), []) => self.integer(expr.scalar(), *value),
            (Kind::Int(_), _) => return self.sum(None, expr),
            (Kind::Infix("+"), [left, right @ Expr { kind: Kind::Int(_), .. }])
                if right.ty == INT.into() =>
            {
                return self.sum(Some(left), right);
            }
            (Kind::Float(value), _) if expr.scalar() == Scalar::F32 => {
                format!("{:?}f", *value as f32)
            }
            (Kind::Float(value), _) => format!("{value:?}"),
            (Kind::Prefix(operator), [x]) => {
                return Ok((
                    format!(
                        "{operator}{}",
                        self.expr(x, if *operator == "*" { Level::Prefix } else { Level::Atom })?
                    ),
                    Level::Prefix,
                ));
            }
            (Kind::Infix(operator), [left, right]) => return self.infix(operator, left, right),
            (Kind::Select, [test, then, otherwise]) => {
                let [test, then, otherwise] =
                    [test, then, otherwise].map(|x| self.expr(x, Level::Logic));
                return Ok((format!("{} ? {} : {}", test?, then?, otherwise?), Level::Select));
            }
            (Kind::Cast, [x]) if matches!(expr.ty, Type::Pointer { .. }) => {
                return Ok((
                    format!("({}){}", self.ty(&expr.ty)?, self.expr(x, Level::Atom)?),
                    Level::Prefix,
                ));
            }
            (Kind::Cast, _) => format!("{}({})", self.ty(&expr.ty)?, listed()?),
            (Kind::Typed(name), _) => {
                format!("{}<{}>({})", self.language.word(name), self.ty(&expr.ty)?, listed()?)
            }
            (Kind::Call(name), _) => format!("{}({})", self.language.word(name), listed()?),
            (Kind::Helper(name), _) => format!("{}({})", self.language.word(name), listed()?),
            (Kind::Item, [of, at]) => {
                format!("{}[{}]", self.expr(of, Level::Atom)?, self.expr(at, Level::Select)?)
            }
            (Kind::Vector, _) => format!("{}{{{}}}", self.ty(&expr.ty)?, listed()?),
            _ => return Err(cannot_print("an operator with the wrong number of operands")),
        };
        let level = if atom.starts_with('-') { Level::Prefix } else { Level::Atom };
        Ok((atom, level))
    }

    /// `first` plus a number and its terms, in an order in which no partial sum overflows.
    fn sum(&self, first: Option<&Expr>, number: &Expr) -> Result<(String, Level)> {
        // Each with whether it is subtracted.
        let mut parts: Vec<(bool, String, Level)> = Vec::new();
        for term in &number.operands {
            let (step, counter) =
                (term.operands[0].as_int().unwrap_or(1), self.bare(&term.operands[1])?.0);
            parts.push(match (&term.kind, step.abs()) {
                (Kind::Infix("*"), 1) => (step < 0, counter, Level::Atom),
                (Kind::Infix("*"), size) => {
                    (step < 0, format!("{size} * {counter}"), Level::Product)
                }
                _ => (false, format!("{step} << {counter}"), Level::Bits),
            });
        }
        if let Kind::Int(value) = number.kind
            && value != 0
        {
            let at = if value > 0 && parts.iter().all(|part| !part.0) { parts.len() } else { 0 };
            parts.insert(at, (value < 0, value.abs().to_string(), Level::Atom));
        }
        if let Some(first) = first {
            parts.insert(0, (false, self.expr(first, Level::Sum)?, Level::Sum));
        }
        if let [(false, text, level)] = &parts[..] {
            return Ok((text.clone(), *level));
        }
        let mut text = String::new();
        for (is_subtracted, part, level) in parts {
            text += match (text.is_empty(), is_subtracted) {
                (true, true) => "-",
                (true, false) => "",
                (false, true) => " - ",
                (false, false) => " + ",
            };
            text += &if level < Level::Sum { format!("({part})") } else { part };
        }
        Ok((text, Level::Sum))
    }

    fn infix(&self, operator: &str, left: &Expr, right: &Expr) -> Result<(String, Level)> {
        // The least that the left and the right operand must bind.
        let (level, sides) = match operator {
            "*" | "/" | "%" => (Level::Product, [Level::Product, Level::Prefix]),
            "+" | "-" => (Level::Sum, [Level::Sum, Level::Product]),
            "&" | "|" | "^" | "<<" | ">>" => (Level::Bits, [Level::Prefix; 2]),
            "&&" | "||" if left.kind == Kind::Infix("&&") && operator == "&&" => {
                (Level::Logic, [Level::Logic, Level::Comparison])
            }
            "&&" | "||" => (Level::Logic, [Level::Comparison; 2]),
            // Compilers warn of `!a == b`.
            _ if left.scalar() == Scalar::Bool => (Level::Comparison, [Level::Atom; 2]),
            _ => (Level::Comparison, [Level::Sum; 2]),
        };
        Ok((
            format!("{} {operator} {}", self.expr(left, sides[0])?, self.expr(right, sides[1])?),
            level,
        ))
    }

    fn integer(&self, scalar: Scalar, value: i64) -> String {
        let name = self.language.scalar(scalar);
        match scalar {
            Scalar::Int { bits: 32, signed: false } => format!("{value}u"),
            Scalar::Int { bits: 64, signed: false } => format!("{name}({}u)", value as u64),
            // The least integer has no literal.
            Scalar::Int { bits: 32, .. } if value == i64::from(i32::MIN) => {
                format!("({} - 1)", value + 1)
            }
            Scalar::Int { bits: 32, .. } => value.to_string(),
            Scalar::Int { .. } if value == i64::MIN => format!("{name}({} - 1)", value + 1),
            Scalar::Int { .. } => format!("{name}({value})"),
            _ => (value != 0).to_string(),
        }
    }
}
