//! A manifest's sizes in C++.

use tosac_runtime::manifest::{Operator, Size};

use crate::error::Result;
use crate::translate::c_family::read::cannot_print;

/// Products are of type `Size`, so that none overflows.
pub fn expression(size: &Size) -> Result<String> {
    let (operator, operands) = match size {
        Size::Fixed(value) => return Ok(value.to_string()),
        Size::Dimension { input, axis } => return Ok(format!("input{input}_dim{axis}")),
        Size::Register(number) => return Ok(format!("r{number}")),
        Size::Apply(operator, operands) => (operator, operands),
        _ => return Err(cannot_print(size)),
    };
    let mut x: Vec<String> = operands.iter().map(expression).collect::<Result<_>>()?;
    let name = match operator {
        Operator::Add => return Ok(x.join(" + ").replace("+ -", "- ")),
        Operator::Negate => return Ok(format!("-{}", x.concat())),
        Operator::Multiply => {
            x[0] = format!("Size({})", x[0]);
            return Ok(x.join(" * "));
        }
        Operator::Extent => return Ok(format!("({})", x.concat())),
        Operator::FloorDiv => "size_floordiv",
        Operator::Min => "size_min",
        Operator::Max => "size_max",
        Operator::Broadcast => "size_broadcast",
        Operator::Exp2 => "size_exp2",
        Operator::Log2 => "size_log2",
        _ => return Err(cannot_print(size)),
    };
    Ok(format!("{name}({})", x.join(", ")))
}

/// A size as a value of the C type `ty`.
pub fn as_type(ty: &str, size: &Size) -> Result<String> {
    let is_plain = size.as_fixed().is_some_and(|value| i32::try_from(value).is_ok());
    expression(size).map(|text| if is_plain { text } else { format!("{ty}({text})") })
}
