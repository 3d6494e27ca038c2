//! A statement taken apart into its shape, its variables and its numbers, to find those that differ
//! only in their numbers. Any `int` or pointer counts as having a number added to it, if only 0.

use std::fmt::Write;

use super::tree::{Expr, INT, Kind, Statement, Type, Variable};

/// Numbers beyond this are part of the shape, so that no difference of two overflows.
const GREATEST: i64 = 1 << 29;

#[derive(Default)]
pub struct Outline {
    pub shape: String,
    /// Each mention and declaration, in order.
    pub variables: Vec<Variable>,
    pub declared: Vec<Variable>,
    pub numbers: Vec<i64>,
    pub lines: usize,
}

fn is_number(expr: &Expr) -> bool {
    expr.ty == INT.into() && matches!(expr.kind, Kind::Int(value) if value.abs() < GREATEST)
}

fn takes_number(expr: &Expr) -> bool {
    expr.ty == INT.into() || matches!(expr.ty, Type::Pointer { .. })
}

fn adds_number(expr: &Expr) -> bool {
    takes_number(expr) && expr.kind == Kind::Infix("+") && is_number(&expr.operands[1])
}

impl Outline {
    /// `hints` are the variables' names. Those that are to be one array must have the same.
    pub fn of(statement: &Statement, hints: &[String]) -> Outline {
        let mut outline = Outline::default();
        outline.statement(statement, hints);
        outline
    }

    fn statement(&mut self, statement: &Statement, hints: &[String]) {
        self.lines += 1;
        let (declared, _) = match statement {
            // There are no arrays of pointers.
            Statement::Declare { variable, ty: Type::Pointer { .. }, .. } => {
                (Some(variable), write!(self.shape, "{variable:?}"))
            }
            Statement::Declare { variable, ty, .. } => {
                (Some(variable), write!(self.shape, "{ty:?} {}", hints[variable.0]))
            }
            Statement::For { counter, end, unrolled, .. } => {
                (Some(counter), write!(self.shape, "for {unrolled} {:?}", end.as_int()))
            }
            Statement::Comment(text) => (None, write!(self.shape, "{text:?}")),
            other => (None, write!(self.shape, "{:?}", std::mem::discriminant(other))),
        };
        self.declared.extend(declared);
        self.variables.extend(declared);
        let (exprs, blocks) = statement.parts();
        exprs.into_iter().for_each(|expr| self.expr(expr));
        for block in blocks {
            self.shape.push('{');
            block.iter().for_each(|inner| self.statement(inner, hints));
            self.shape.push('}');
        }
    }

    fn expr(&mut self, expr: &Expr) {
        if is_number(expr) {
            return self.number(expr);
        }
        let own = if adds_number(expr) { &expr.operands[0] } else { expr };
        self.node(own, Outline::expr);
        if adds_number(expr) {
            self.number(&expr.operands[1]);
        } else if takes_number(expr) {
            self.number(&Expr::int(INT, 0));
        }
    }

    fn number(&mut self, number: &Expr) {
        fn exactly(outline: &mut Outline, expr: &Expr) {
            outline.node(expr, exactly);
        }
        if let Kind::Int(value) = number.kind {
            self.numbers.push(value);
        }
        self.shape.push('#');
        number.operands.iter().for_each(|term| exactly(self, term));
        self.shape.push(';');
    }

    fn node(&mut self, expr: &Expr, operand: fn(&mut Outline, &Expr)) {
        self.variables.extend(expr.as_variable());
        let _ = match expr.kind {
            Kind::Variable(_) => write!(self.shape, "$("),
            Kind::Item | Kind::Infix(_) | Kind::Select => write!(self.shape, "{:?}(", expr.kind),
            _ => write!(self.shape, "{:?} {:?}(", expr.kind, expr.ty),
        };
        expr.operands.iter().for_each(|x| operand(self, x));
        self.shape.push(')');
    }
}

/// Lets `change` see each of a statement's numbers, in the order of its outline.
pub fn change_numbers(statement: &mut Statement, change: &mut impl FnMut(&mut Expr)) {
    let (exprs, blocks) = statement.parts_mut();
    exprs.into_iter().for_each(|expr| change_in(expr, change));
    blocks.into_iter().flatten().for_each(|inner| change_numbers(inner, change));
}

fn change_in(expr: &mut Expr, change: &mut impl FnMut(&mut Expr)) {
    if is_number(expr) {
        return change(expr);
    }
    if adds_number(expr) {
        expr.operands[0].operands.iter_mut().for_each(|x| change_in(x, change));
        return change(&mut expr.operands[1]);
    }
    expr.operands.iter_mut().for_each(|x| change_in(x, change));
    if takes_number(expr) {
        let mut number = Expr::int(INT, 0);
        change(&mut number);
        *expr = expr.clone().offset(number);
    }
}
