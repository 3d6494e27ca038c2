//! Keeps a running value, such as a sum, in one variable. MLIR has a new value for each step.

use std::collections::HashMap;

use super::tree::{Kind, Statement, Variable};

/// `replaces` has the old value for each new one. Where the old one is not needed any more, the new
/// one is assigned to its variable.
pub fn update_in_place(block: &mut Vec<Statement>, replaces: &HashMap<Variable, Variable>) {
    let (mut last_read, mut assigned, mut declared) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    for (at, statement) in block.iter().enumerate() {
        let mut reads = statement.mentioned();
        if let Statement::Assign(to, _) = statement
            && let Some(variable) = to.as_variable()
        {
            // Only the end of a loop's or a branch's block assigns, and a variable once.
            assigned.insert(variable, at);
            reads.remove(0);
        }
        last_read.extend(reads.into_iter().map(|variable| (variable, at)));
        declared.extend(statement.declared().map(|variable| (variable, at)));
    }

    let mut homes: HashMap<Variable, Variable> = HashMap::new();
    for at in 0..block.len() {
        block[at].walk_mut(&mut |expr| {
            if let Some(&home) = expr.as_variable().and_then(|variable| homes.get(&variable)) {
                expr.kind = Kind::Variable(home);
            }
        });
        let Statement::Declare { variable: new, ty, value: Some(value), .. } = &block[at] else {
            continue;
        };
        let Some(old) = replaces.get(new).filter(|old| last_read.get(old) == Some(&at)) else {
            continue;
        };
        let home = *homes.get(old).unwrap_or(old);
        let is_free = match assigned.get(&home) {
            Some(&end) => at < end && last_read.get(new).is_none_or(|&read| read <= end),
            None => declared.contains_key(&home),
        };
        if is_free {
            homes.insert(*new, home);
            block[at] = Statement::Assign(home.of(ty.clone()), value.clone());
            if let Some(Statement::Declare { mutable, .. }) =
                declared.get(&home).map(|&first| &mut block[first])
            {
                *mutable = true;
            }
        }
    }
    let does_nothing = |to: &Kind, value: &Kind| matches!(to, Kind::Variable(_)) && to == value;
    block.retain(
        |s| !matches!(s, Statement::Assign(to, value) if does_nothing(&to.kind, &value.kind)),
    );
    for statement in block {
        statement.parts_mut().1.into_iter().for_each(|inner| update_in_place(inner, replaces));
    }
}
