//! Parses directives and kernel bodies. It never recurses, so no text can overflow the stack.

use super::lexer::Tokens;
use super::{Declaration, Entry, Meaning, Source, Statement, Variable};
use crate::error::{Error, Result, error};
use crate::target::Target;
use crate::types::{Space, Type};

const MAX_SCOPE_DEPTH: usize = 64;
const MAX_ALIGN: u32 = 1 << 16;

pub(crate) fn parse(text: &str) -> Result<Source<'_>> {
    let mut tokens = Tokens::new(text);
    source(&mut tokens).map_err(|error| error.at_line(tokens.line))
}

fn source<'a>(tokens: &mut Tokens<'a>) -> Result<Source<'a>> {
    let mut source = Source { target: header(tokens)?, variables: Vec::new(), entries: Vec::new() };
    while !tokens.current.is_empty() {
        if skip_annotation(tokens)? {
            continue;
        }
        let external = tokens.eat(".extern");
        let _linkage = tokens.eat(".visible") || tokens.eat(".weak");
        match tokens.current {
            ".entry" => {
                tokens.take();
                let name = tokens.name()?;
                source.entries.push(entry(tokens, name).map_err(|error| error.in_kernel(name))?);
            }
            ".global" => {
                source.variables.push(variable_statement(tokens, Space::Global, external)?)
            }
            ".const" => source.variables.push(variable_statement(tokens, Space::Const, external)?),
            ".shared" => {
                source.variables.push(variable_statement(tokens, Space::Shared, external)?)
            }
            ".func" => skip_function(tokens, external)?,
            _ => return Err(unknown_directive(tokens)),
        }
    }
    Ok(source)
}

fn header(tokens: &mut Tokens) -> Result<Target> {
    tokens.expect(".version")?;
    let version = tokens.current.split_once('.');
    let version =
        version.and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)));
    let version = version.ok_or_else(|| tokens.expected("a version such as 8.0"))?;
    tokens.take();
    tokens.expect(".target")?;
    let target = Target::new(tokens.name()?, version)?;
    if tokens.eat(",") {
        tokens.expect("debug")?;
    }
    tokens.expect(".address_size")?;
    tokens.expect("64")?;
    Ok(target)
}

/// Skips debug information and hints to the assembler, which change no result.
fn skip_annotation(tokens: &mut Tokens) -> Result<bool> {
    let end = match tokens.current {
        ".file" | ".loc" => {
            tokens.skip_line();
            return Ok(true);
        }
        ".pragma" => ";",
        ".section" => "}",
        _ => return Ok(false),
    };
    while !tokens.eat(end) {
        if tokens.take().is_empty() {
            return Err(tokens.expected(&format!("`{end}`")));
        }
    }
    Ok(true)
}

fn unknown_directive(tokens: &mut Tokens) -> Error {
    if tokens.current.starts_with('.') {
        error!(Unsupported, "unknown directive {:.40}", tokens.take())
    } else {
        tokens.expected("a directive")
    }
}

/// Compilers leave inlined functions behind. None can run, since calls are refused.
fn skip_function(tokens: &mut Tokens, external: bool) -> Result<()> {
    tokens.take();
    if tokens.eat("(") {
        while !matches!(tokens.take(), ")" | "") {}
    }
    let name = tokens.name()?;
    if external {
        return Err(error!(Unsupported, "the function {name} is defined in another module"));
    }
    let mut depth = 0usize;
    loop {
        match (tokens.take(), depth) {
            (";", 0) | ("}", 1) => return Ok(()),
            ("", _) | ("}", 0) => return Err(error!(Invalid, "the function {name} does not end")),
            ("{", _) => depth += 1,
            ("}", _) => depth -= 1,
            _ => {}
        }
    }
}

fn entry<'a>(tokens: &mut Tokens<'a>, name: &'a str) -> Result<Entry<'a>> {
    let mut entry = Entry { name, line: tokens.line, parents: vec![None], ..Entry::default() };
    if tokens.eat("(") && !tokens.eat(")") {
        entry.parameters = tokens.list(|tokens| variable(tokens, Space::Param, false))?;
        tokens.expect(")")?;
    }
    while !tokens.eat("{") {
        if tokens.eat(".maxntid") {
            entry.max_threads = Some(extents(tokens)?);
        } else if tokens.eat(".reqntid") {
            entry.required_threads = Some(extents(tokens)?);
        } else if tokens.eat(".reqnctapercluster") {
            entry.cluster = Some(extents(tokens)?);
        } else if tokens.eat(".maxnreg") {
            entry.max_registers = Some(tokens.count()?);
        } else if tokens.eat(".minnctapersm") {
            entry.min_blocks = Some(tokens.count()?);
        } else if !tokens.eat(".explicitcluster") && !skip_annotation(tokens)? {
            return Err(unknown_directive(tokens));
        }
    }
    body(tokens, &mut entry)?;
    Ok(entry)
}

fn extents(tokens: &mut Tokens) -> Result<[u32; 3]> {
    match tokens.list(Tokens::count)?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err(error!(Invalid, "a block has at most three dimensions")),
    }
}

fn body<'a>(tokens: &mut Tokens<'a>, entry: &mut Entry<'a>) -> Result<()> {
    let mut open = vec![0];
    while let Some(&scope) = open.last() {
        if tokens.eat("{") {
            if open.len() == MAX_SCOPE_DEPTH {
                return Err(error!(
                    OverLimit,
                    "scopes are nested more than {MAX_SCOPE_DEPTH} deep"
                ));
            }
            open.push(entry.parents.len());
            entry.parents.push(Some(scope));
        } else if tokens.eat("}") {
            open.pop();
        } else if !tokens.eat(";") && !skip_annotation(tokens)? {
            body_item(tokens, entry, scope)?;
        }
    }
    Ok(())
}

fn body_item<'a>(tokens: &mut Tokens<'a>, entry: &mut Entry<'a>, scope: usize) -> Result<()> {
    let mut declare =
        |name, line, meaning| entry.declarations.push(Declaration { name, line, scope, meaning });
    match tokens.current {
        ".reg" => {
            tokens.take();
            let ty = scalar_type(tokens)?;
            for (name, meaning) in tokens.list(|tokens| registers(tokens, ty))? {
                declare(name, tokens.line, meaning);
            }
            return tokens.expect(";");
        }
        directive @ (".shared" | ".local") => {
            let space = if directive == ".shared" { Space::Shared } else { Space::Local };
            let variable = variable_statement(tokens, space, false)?;
            declare(variable.name, variable.line, Meaning::Variable(variable));
            return Ok(());
        }
        directive if directive == ".param" || directive.split('.').next() == Some("call") => {
            tokens.take();
            return Err(error!(Unsupported, "calls are unsupported: inline the function"));
        }
        directive if directive.starts_with('.') => return Err(unknown_directive(tokens)),
        _ => {}
    }
    let guard = tokens.eat("@").then(|| tokens.simple_operand()).transpose()?;
    let word = tokens.name()?;
    let line = tokens.line;
    if guard.is_none() && tokens.eat(":") {
        let meaning = if tokens.eat(".branchtargets") {
            Meaning::BranchTargets(tokens.list(Tokens::name)?)
        } else {
            Meaning::Label(entry.statements.len())
        };
        declare(word, line, meaning);
        return Ok(());
    }
    let operands = if tokens.current == ";" { Vec::new() } else { tokens.list(Tokens::operand)? };
    entry.statements.push(Statement { line, scope, guard, opcode: word, operands });
    tokens.expect(";")
}

fn registers<'a>(tokens: &mut Tokens<'a>, ty: Type) -> Result<(&'a str, Meaning<'a>)> {
    let name = tokens.name()?;
    if !tokens.eat("<") {
        return Ok((name, Meaning::Register(ty)));
    }
    let count = tokens.count()?;
    tokens.expect(">")?;
    Ok((name, Meaning::Registers(ty, count.into())))
}

fn scalar_type(tokens: &mut Tokens) -> Result<Type> {
    let ty = tokens.current.strip_prefix('.').and_then(Type::from_name);
    let ty = ty.ok_or_else(|| tokens.expected("a scalar type"))?;
    tokens.take();
    Ok(ty)
}

fn alignment(tokens: &mut Tokens) -> Result<Option<u64>> {
    if !tokens.eat(".align") {
        return Ok(None);
    }
    match tokens.count()? {
        align if align.is_power_of_two() && align <= MAX_ALIGN => Ok(Some(align.into())),
        align => {
            Err(error!(Invalid, "the alignment {align} is not a power of two up to {MAX_ALIGN}"))
        }
    }
}

fn variable_statement<'a>(
    tokens: &mut Tokens<'a>,
    space: Space,
    external: bool,
) -> Result<Variable<'a>> {
    let variable = variable(tokens, space, external)?;
    tokens.expect(";")?;
    Ok(variable)
}

fn variable<'a>(tokens: &mut Tokens<'a>, space: Space, external: bool) -> Result<Variable<'a>> {
    tokens.expect(&format!(".{}", space.name()))?;
    let line = tokens.line;
    let align = alignment(tokens)?;
    let ty = scalar_type(tokens)?;
    if space == Space::Param && tokens.eat(".ptr") {
        // These describe what the pointer points to, and every access is checked anyway.
        tokens.eat(".global");
        alignment(tokens)?;
    }
    let name = tokens.name()?;
    let mut bytes = Some(ty.bytes() as u64);
    while tokens.eat("[") {
        let extent = if tokens.current == "]" { None } else { Some(tokens.count()?) };
        bytes = bytes.zip(extent).map(|(bytes, extent)| bytes.saturating_mul(extent.into()));
        tokens.expect("]")?;
    }
    let mut initial = Vec::new();
    if matches!(space, Space::Global | Space::Const) && tokens.eat("=") {
        initial = initializer(tokens, ty)?;
        if *bytes.get_or_insert(initial.len() as u64) < initial.len() as u64 {
            return Err(error!(Invalid, "{name} has more initial values than elements"));
        }
    }
    match (external, space, bytes) {
        (true, Space::Shared, _) => bytes = None,
        (true, ..) => return Err(error!(Unsupported, "{name} is defined in another module")),
        (false, _, None) => return Err(error!(Invalid, "{name} has no size")),
        _ => {}
    }
    Ok(Variable { name, line, space, align: align.unwrap_or(ty.bytes() as u64), bytes, initial })
}

fn initializer(tokens: &mut Tokens, ty: Type) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    let braces = tokens.eat("{");
    tokens.list(|tokens| {
        let bits = tokens.literal()?.bits(ty);
        let bits = bits.ok_or_else(|| error!(Invalid, "an initial value has the wrong type"))?;
        data.extend_from_slice(&bits.to_le_bytes()[..ty.bytes()]);
        Ok(())
    })?;
    if braces {
        tokens.expect("}")?;
    }
    Ok(data)
}
