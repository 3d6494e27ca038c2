//! MLIR loads an array's element into a value of its own, and stores another. This writes the element where it
//! is used, and a value where it is stored.

use std::collections::{HashMap, HashSet};

use super::tree::{Expr, Statement, Variable};

/// `arrays` are the variables that generators made.
pub fn forward(block: &mut Vec<Statement>, arrays: &HashSet<Variable>) {
    for statement in block.iter_mut() {
        statement.parts_mut().1.into_iter().for_each(|inner| forward(inner, arrays));
    }
    let is_element = |expr: &Expr| expr.root().is_some_and(|root| arrays.contains(&root));
    let (last_uses, mut copies) = (last_uses(block), HashMap::<Variable, Expr>::new());
    let mut assigned: Vec<_> = block.iter().map(Statement::assigned).collect();
    let is_plain: Vec<_> = block.iter().map(|it| matches!(it, Statement::Assign(..))).collect();
    let mentioned: Vec<_> = block.iter().map(Statement::mentioned).collect();
    let stored: Vec<_> = block.iter().map(stored).collect();
    let mut kept: Vec<Statement> = Vec::new();
    for (at, mut statement) in std::mem::take(block).into_iter().enumerate() {
        statement.walk_mut(&mut |expr| {
            if let Some(element) = expr.as_variable().and_then(|it| copies.get(&it)) {
                *expr = Expr::clone(element);
            }
        });
        let is_last_use = |variable: &Variable| last_uses.get(variable) == Some(&at);
        match (statement, kept.last_mut()) {
            (Statement::Declare { variable, mutable: false, value: Some(element), .. }, _)
                if is_element(&element)
                    && let Some(&last) = last_uses.get(&variable)
                    // An assignment reads all that it needs before it writes.
                    && assigned[at..=last - usize::from(is_plain[last])]
                        .iter()
                        .flatten()
                        .all(|&changed| !element.mentions(changed)) =>
            {
                copies.insert(variable, element);
            }
            // A running value that starts as an element and ends there can stay there.
            (Statement::Declare { variable, mutable: true, value: Some(element), .. }, _)
                if is_element(&element)
                    && let Some(&last) = last_uses.get(&variable)
                    && stored[last] == Some((variable, element.clone()))
                    && element.root().is_some_and(|root| {
                        !mentioned[at + 1..last].iter().any(|it| it.contains(&root))
                    })
                    && !copies
                        .iter()
                        .any(|(copy, of)| last_uses[copy] > at && of.root() == element.root()) =>
            {
                assigned[at..last].iter_mut().for_each(|it| it.extend(element.root()));
                copies.insert(variable, element);
            }
            (Statement::Assign(to, from), _) if to == from => {}
            (
                Statement::Assign(to, from),
                Some(Statement::Declare { variable, value: Some(value), .. }),
            ) if is_element(&to)
                && from.as_variable() == Some(*variable)
                && is_last_use(variable)
                && !to.mentions(*variable) =>
            {
                let value = value.clone();
                kept.pop();
                push_assignment(&mut kept, to, value);
            }
            (Statement::Assign(to, from), _) if is_element(&to) => {
                push_assignment(&mut kept, to, from)
            }
            (other, _) => kept.push(other),
        }
    }
    *block = kept;
}

/// The first one to a variable that has just been declared becomes its start.
fn push_assignment(block: &mut Vec<Statement>, to: Expr, from: Expr) {
    match block.last_mut() {
        Some(Statement::Declare { variable, value: value @ None, .. })
            if to.as_variable() == Some(*variable) =>
        {
            *value = Some(from);
        }
        _ => block.push(Statement::Assign(to, from)),
    }
}

/// The variable that a statement copies, and where to.
fn stored(statement: &Statement) -> Option<(Variable, Expr)> {
    let Statement::Assign(to, from) = statement else { return None };
    Some((from.as_variable()?, to.clone()))
}

fn last_uses(block: &[Statement]) -> HashMap<Variable, usize> {
    let uses = block.iter().enumerate();
    uses.flat_map(|(at, statement)| statement.mentioned().into_iter().map(move |it| (it, at)))
        .collect()
}
