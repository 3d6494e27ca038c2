//! Ways through statements and expressions.

use std::collections::HashSet;

use super::tree::{Expr, Kind, Statement, Type, Variable};

impl Expr {
    /// Visits every node, operands first.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        self.operands.iter().for_each(|operand| operand.walk(visit));
        visit(self);
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.operands.iter_mut().for_each(|operand| operand.walk_mut(visit));
        visit(self);
    }

    pub fn as_variable(&self) -> Option<Variable> {
        if let Kind::Variable(variable) = self.kind { Some(variable) } else { None }
    }

    /// The variable that this is, or is an item of.
    pub fn root(&self) -> Option<Variable> {
        if self.kind == Kind::Item { self.operands[0].root() } else { self.as_variable() }
    }

    pub fn mentions(&self, variable: Variable) -> bool {
        self.as_variable() == Some(variable) || self.operands.iter().any(|x| x.mentions(variable))
    }
}

impl Statement {
    /// Its own expressions, and its blocks.
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&Vec<Statement>>) {
        match self {
            Statement::Declare { value, .. } => (value.iter().collect(), Vec::new()),
            Statement::Assign(to, value) => (vec![to, value], Vec::new()),
            Statement::Do(call) => (vec![call], Vec::new()),
            Statement::If(test, then, otherwise) => (vec![test], vec![then, otherwise]),
            Statement::For { end, stride, body, .. } => {
                ([end].into_iter().chain(stride).collect(), vec![body])
            }
            Statement::Comment(_) => (Vec::new(), Vec::new()),
        }
    }

    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Vec<Statement>>) {
        match self {
            Statement::Declare { value, .. } => (value.iter_mut().collect(), Vec::new()),
            Statement::Assign(to, value) => (vec![to, value], Vec::new()),
            Statement::Do(call) => (vec![call], Vec::new()),
            Statement::If(test, then, otherwise) => (vec![test], vec![then, otherwise]),
            Statement::For { end, stride, body, .. } => {
                ([end].into_iter().chain(stride).collect(), vec![body])
            }
            Statement::Comment(_) => (Vec::new(), Vec::new()),
        }
    }

    /// Visits it and then every statement in it.
    pub fn each(&self, visit: &mut impl FnMut(&Statement)) {
        visit(self);
        self.parts().1.into_iter().flatten().for_each(|inner| inner.each(visit));
    }

    /// Visits every node of every expression in it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        self.each(&mut |statement| statement.parts().0.iter().for_each(|expr| expr.walk(visit)));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        let (exprs, blocks) = self.parts_mut();
        exprs.into_iter().for_each(|expr| expr.walk_mut(visit));
        blocks.into_iter().flatten().for_each(|inner| inner.walk_mut(visit));
    }

    /// The variables that its expressions mention, once for each time.
    pub fn mentioned(&self) -> Vec<Variable> {
        let mut variables = Vec::new();
        self.walk(&mut |expr| variables.extend(expr.as_variable()));
        variables
    }

    /// The variables that it assigns or lets a helper change, itself or inside.
    pub fn assigned(&self) -> HashSet<Variable> {
        let mut variables = HashSet::new();
        self.each(&mut |inner| match inner {
            Statement::Assign(to, _) => variables.extend(to.root()),
            Statement::Do(call) => {
                let arrays = call.operands.iter().filter(|it| matches!(it.ty, Type::Array(..)));
                variables.extend(arrays.filter_map(Expr::root));
            }
            _ => {}
        });
        variables
    }

    pub fn declared(&self) -> Option<Variable> {
        if let Statement::Declare { variable, .. } = self { Some(*variable) } else { None }
    }
}
