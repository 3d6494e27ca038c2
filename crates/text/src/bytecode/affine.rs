//! The text of an affine map, which bytecode holds as text up to MLIR 22, and encoded in LLVM 24.

use super::cursor::Cursor;
use crate::error::Result;
use crate::limits::MAX_NESTING;

/// Far more loops than any operation has. An identity takes no byte for each.
const MOST_VARIABLES: u64 = 1024;

const OPERATORS: [&str; 5] = ["+", "*", "mod", "floordiv", "ceildiv"];

/// Its first number is the count of dimensions, with the map's kind in the lowest two bits.
pub fn map(data: &mut Cursor) -> Result<String> {
    let head = data.number()?;
    let (dimensions, kind) = (head >> 2, head & 3);
    let symbols = if kind == 3 { data.number()? } else { 0 };
    if dimensions.max(symbols) > MOST_VARIABLES {
        return Err(data.damaged("an affine map of too many variables"));
    }
    let all =
        |letter: char, count: u64| (0..count).map(|it| format!("{letter}{it}")).collect::<Vec<_>>();
    let dimension = |data: &mut Cursor| Ok(format!("d{}", data.number()?));
    let results = match kind {
        0 => all('d', dimensions),
        1 => (0..dimensions).map(|_| dimension(data)).collect::<Result<_>>()?,
        2 => data.list(dimension)?,
        _ => data.list(|data| expression(data, 0))?,
    };
    let symbols =
        if symbols == 0 { String::new() } else { format!("[{}]", all('s', symbols).join(", ")) };
    Ok(format!(
        "affine_map<({}){symbols} -> ({})>",
        all('d', dimensions).join(", "),
        results.join(", ")
    ))
}

/// An operator comes before its operands.
fn expression(data: &mut Cursor, depth: usize) -> Result<String> {
    Ok(match data.number()? {
        0 => format!("d{}", data.number()?),
        1 => format!("s{}", data.number()?),
        2 => data.signed()?.to_string(),
        _ if depth == MAX_NESTING => return Err(data.damaged("an affine expression with no end")),
        kind => {
            let operator = data.item(&OPERATORS, kind - 3)?;
            format!(
                "({} {operator} {})",
                expression(data, depth + 1)?,
                expression(data, depth + 1)?
            )
        }
    })
}
