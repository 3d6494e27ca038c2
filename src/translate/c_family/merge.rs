//! Joins neighbouring branches on one condition, and neighbouring loops over the same lanes. An array
//! that only carried values between those loops becomes a plain variable again.

use std::collections::{HashMap, HashSet};

use super::tree::{Expr, Kind, Statement, Type, Variable};

pub fn merge(block: &mut Vec<Statement>) {
    let mut merged: Vec<Statement> = Vec::new();
    for statement in std::mem::take(block) {
        let is_array = |s: &Statement| matches!(s, Statement::Declare { value, .. } if value.as_ref().is_none_or(Expr::is_zero));
        let before = merged.iter().rposition(|earlier| !is_array(earlier));
        match before.filter(|&at| can_join(&merged[at], &statement)) {
            Some(at) => {
                let first = merged.remove(at);
                merged.push(joined(first, statement));
            }
            None => merged.push(statement),
        }
    }
    *block = without_passing_arrays(merged);
    block.iter_mut().flat_map(|statement| statement.parts_mut().1).for_each(merge);
}

/// Whether nothing in it reads or writes memory, or waits.
fn only_computes(statement: &Statement) -> bool {
    let mut is_pure = true;
    statement.walk(&mut |expr| is_pure &= !matches!(expr.ty, Type::Pointer { .. } | Type::Void));
    is_pure
}

/// Whether `expr` is `variable[counter]`.
fn is_own_item(expr: &Expr, variable: Variable, counter: Variable) -> bool {
    let [of, at] = &expr.operands[..] else { return false };
    let counts = |term: &Expr| {
        term.kind == Kind::Infix("*")
            && term.operands[0].as_int() == Some(1)
            && term.operands[1].as_variable() == Some(counter)
    };
    (expr.kind == Kind::Item && of.as_variable() == Some(variable) && at.kind == Kind::Int(0))
        && matches!(&at.operands[..], [term] if counts(term))
}

/// Whether each round of a loop keeps to its own item of `variable`.
fn keeps_to_own_item(statement: &Statement, variable: Variable) -> bool {
    let Statement::For { counter, .. } = statement else { return false };
    let mut others = 0;
    statement.walk(&mut |expr| {
        others += i32::from(expr.as_variable() == Some(variable));
        others -= i32::from(is_own_item(expr, variable, *counter));
    });
    others == 0
}

fn can_join(first: &Statement, second: &Statement) -> bool {
    match (first, second) {
        (Statement::If(test, _, neither), Statement::If(again, _, nor)) => {
            let is_steady = only_computes(&Statement::Do(test.clone()))
                && !first.assigned().into_iter().any(|variable| test.mentions(variable));
            test == again && neither.is_empty() && nor.is_empty() && is_steady
        }
        (
            Statement::For { end, unrolled: true, .. },
            Statement::For { end: again, unrolled: true, .. },
        ) if end == again && only_computes(first) => {
            // Rounds may interleave if what one loop changes and the other sees goes item by item.
            [(first, second), (second, first)].into_iter().all(|(writer, other)| {
                let seen = other.mentioned();
                writer
                    .assigned()
                    .into_iter()
                    .filter(|variable| seen.contains(variable))
                    .all(|variable| [first, second].iter().all(|s| keeps_to_own_item(s, variable)))
            })
        }
        _ => false,
    }
}

fn joined(mut first: Statement, mut second: Statement) -> Statement {
    if let (&Statement::For { counter: kept, .. }, &Statement::For { counter, .. }) =
        (&first, &second)
    {
        second.walk_mut(&mut |expr| {
            if expr.as_variable() == Some(counter) {
                expr.kind = Kind::Variable(kept);
            }
        });
    }
    first.parts_mut().1[0].append(second.parts_mut().1[0]);
    first
}

fn without_passing_arrays(mut block: Vec<Statement>) -> Vec<Statement> {
    let mut users: HashMap<Variable, HashSet<usize>> = HashMap::new();
    for (at, statement) in block.iter().enumerate() {
        for variable in statement.mentioned() {
            users.entry(variable).or_default().insert(at);
        }
    }
    let mut gone = HashSet::new();
    for at in 0..block.len() {
        if let Statement::Declare { variable, ty: Type::Array(..), value: None, .. } = block[at]
            && let [&user] = users.get(&variable).into_iter().flatten().collect::<Vec<_>>()[..]
            && make_local(&mut block[user], variable)
        {
            gone.insert(variable);
        }
    }
    block.retain(|statement| statement.declared().is_none_or(|variable| !gone.contains(&variable)));
    block
}

/// Gives each round of a loop a variable in place of its item of `array`, if it starts by assigning that.
fn make_local(statement: &mut Statement, array: Variable) -> bool {
    let is_own = keeps_to_own_item(statement, array);
    let Statement::For { counter, body, .. } = statement else { return false };
    let Some(first) = body.iter().position(|inner| inner.mentioned().contains(&array)) else {
        return false;
    };
    let Statement::Assign(to, value) = &body[first] else { return false };
    if !is_own || !is_own_item(to, array, *counter) || value.mentions(array) {
        return false;
    }
    let mutable = body[first + 1..].iter().any(|later| later.assigned().contains(&array));
    body[first] = Statement::Declare {
        variable: array,
        ty: to.ty.clone(),
        mutable,
        value: Some(value.clone()),
    };
    for later in &mut body[first + 1..] {
        later.walk_mut(&mut |expr| {
            if is_own_item(expr, array, *counter) {
                *expr = array.of(expr.ty.clone());
            }
        });
    }
    true
}
