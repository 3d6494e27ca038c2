//! Generators write out each lane and each block of a tile. This rolls such repetitions up into
//! loops over arrays, as a person would write them. The device's compiler unrolls them again.

use std::collections::HashMap;

use super::outline::{Outline, change_numbers};
use super::tree::{Expr, INT, Kind, Statement, Type, Variable};

/// The most statements in a round.
const LONGEST_ROUND: usize = 48;

/// Two rounds are left as they are unless each has this many lines.
const LINES_FOR_TWO: usize = 3;

/// How a number goes on from round to round.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Adds(i64),
    Doubles,
}

struct Repetition {
    /// Statements in a round.
    length: usize,
    rounds: usize,
    progress: Vec<Progress>,
}

/// `hints` has a name for each variable, and gets those of the new ones.
pub fn roll(block: &mut Vec<Statement>, hints: &mut Vec<String>) {
    while roll_once(block, hints) {}
}

/// Goes forwards, since arrays must be made before the statements that use them look alike.
fn roll_once(block: &mut Vec<Statement>, hints: &mut Vec<String>) -> bool {
    let mut outlines: Vec<Outline> = block.iter().map(|each| Outline::of(each, hints)).collect();
    let (mut changed, mut at) = (false, 0);
    while at < block.len() {
        let longest = LONGEST_ROUND.min((block.len() - at) / 2);
        let Some(found) = (1..=longest).find_map(|length| repetition(&outlines[at..], length))
        else {
            at += 1;
            continue;
        };
        let end = at + found.length * found.rounds;
        let (rounds, later) = block[at..].split_at_mut(end - at);
        let (rolled, items) = rolled(rounds, &found, &outlines[end..], hints);
        for (statement, outline) in later.iter_mut().zip(&mut outlines[end..]) {
            if outline.variables.iter().any(|variable| items.contains_key(variable)) {
                substitute(statement, &items);
                *outline = Outline::of(statement, hints);
            }
        }
        outlines.splice(at..end, rolled.iter().map(|each| Outline::of(each, hints)));
        let count = rolled.len();
        block.splice(at..end, rolled);
        (changed, at) = (true, at + count);
    }
    // What is inside waits until all the arrays outside are made.
    let inner = block.iter_mut().flat_map(|statement| statement.parts_mut().1);
    if !changed {
        inner.for_each(|inner| roll(inner, hints));
    }
    changed
}

/// The rounds of `length` statements that `outlines` starts with, if they are worth a loop.
fn repetition(outlines: &[Outline], length: usize) -> Option<Repetition> {
    let first = &outlines[..length];
    let numbers = |round: &[Outline]| -> Vec<i64> {
        round.iter().flat_map(|outline| outline.numbers.iter().copied()).collect()
    };
    let rounds = outlines.chunks_exact(length).skip(1);
    let mut rounds = rounds.take_while(|round| is_alike(first, round)).map(numbers);
    let (second, start) = (rounds.next()?, numbers(first));
    let mut progress: Vec<Progress> =
        start.iter().zip(&second).map(|(a, b)| Progress::Adds(b - a)).collect();
    let (mut count, mut before) = (2, second);
    for next in rounds {
        let follow = |(i, &known): (usize, &Progress)| {
            let doubles = start[i] > 0 && next[i] == 2 * before[i];
            match known {
                Progress::Adds(step) if next[i] == before[i] + step => Some(known),
                Progress::Adds(step) if count > 2 || step != start[i] => None,
                _ => doubles.then_some(Progress::Doubles),
            }
        };
        let Some(followed) = progress.iter().enumerate().map(follow).collect() else { break };
        (progress, before, count) = (followed, next, count + 1);
    }
    let lines: usize = first.iter().map(|outline| outline.lines).sum();
    // Any two rounds of one shape make a progression, so there must be more signs of a loop.
    let is_mixed = length == 1 || first.iter().any(|outline| outline.shape != first[0].shape);
    (count > 2 || (lines >= LINES_FOR_TWO && is_mixed)).then_some(Repetition {
        length,
        rounds: count,
        progress,
    })
}

/// Whether two rounds differ only in their numbers, and in each having its own variables.
fn is_alike(first: &[Outline], other: &[Outline]) -> bool {
    let pairs = || first.iter().zip(other);
    if !pairs().all(|(a, b)| a.shape == b.shape) {
        return false;
    }
    let own: HashMap<&Variable, &Variable> =
        pairs().flat_map(|(a, b)| a.declared.iter().zip(&b.declared)).collect();
    let mut mentions = pairs().flat_map(|(a, b)| a.variables.iter().zip(&b.variables));
    mentions.all(|(a, b)| *own.get(a).unwrap_or(&a) == b)
}

/// The loop with its arrays, and the item that stands for each variable that `later` mentions.
fn rolled(
    rounds: &[Statement],
    found: &Repetition,
    later: &[Outline],
    hints: &mut Vec<String>,
) -> (Vec<Statement>, HashMap<Variable, Expr>) {
    let counter = Variable::new(hints, "i");
    let (mut body, mut progress) = (rounds[..found.length].to_vec(), found.progress.iter());
    for statement in &mut body {
        change_numbers(statement, &mut |number| advance(number, progress.next().copied(), counter));
    }
    let mut position = Expr::int(INT, 0);
    advance(&mut position, Some(Progress::Adds(1)), counter);

    let (mut statements, mut kept) = (Vec::new(), Vec::new());
    let (mut items, mut own_items) = (HashMap::new(), HashMap::new());
    for (at, mut statement) in body.into_iter().enumerate() {
        substitute(&mut statement, &own_items);
        let all: Vec<Variable> =
            rounds[at..].iter().step_by(found.length).filter_map(Statement::declared).collect();
        let is_used = |outline: &Outline| outline.variables.iter().any(|each| all.contains(each));
        match statement {
            Statement::Declare { variable, ty, value, .. } if later.iter().any(is_used) => {
                let (hint, ty) = (hints[variable.0].clone(), Type::Array(ty.into(), found.rounds));
                let array = Variable::new(hints, &hint);
                let item = |at: Expr| array.of(ty.clone()).item(at);
                items.extend((0..).zip(all).map(|(i, each)| (each, item(Expr::int(INT, i)))));
                own_items.insert(variable, item(position.clone()));
                let (zeros, value) = match value {
                    Some(value) if value.is_zero() => (Some(Expr::zeros(ty.clone())), None),
                    other => (None, other),
                };
                kept.extend(value.map(|value| Statement::Assign(item(position.clone()), value)));
                statements.push(Statement::Declare {
                    variable: array,
                    ty,
                    mutable: true,
                    value: zeros,
                });
            }
            other => kept.push(other),
        }
    }
    if !kept.is_empty() {
        let end = Expr::int(INT, found.rounds as i64);
        statements.push(Statement::For {
            counter,
            end,
            stride: Vec::new(),
            body: kept,
            unrolled: true,
        });
    }
    (statements, items)
}

/// Makes the first round's number that of round `counter`.
fn advance(number: &mut Expr, progress: Option<Progress>, counter: Variable) {
    let term = match (progress, &number.kind) {
        (Some(Progress::Adds(step)), _) if step != 0 => {
            Expr::int(INT, step).infix("*", counter.of(INT))
        }
        (Some(Progress::Doubles), &Kind::Int(start)) => {
            number.kind = Kind::Int(0);
            Expr::int(INT, start).infix("<<", counter.of(INT))
        }
        _ => return,
    };
    number.operands.insert(0, term);
}

fn substitute(statement: &mut Statement, items: &HashMap<Variable, Expr>) {
    statement.walk_mut(&mut |expr| {
        if let Some(item) = expr.as_variable().and_then(|variable| items.get(&variable)) {
            *expr = item.clone();
        }
    });
}
