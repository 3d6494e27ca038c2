//! One pass over the text, before MLIR parses it. It lifts the weights out, drops locations,
//! rewrites newer syntax, and refuses what would exhaust MLIR's stack, memory or time.

mod aliases;
mod concats;
mod edit;
mod properties;
mod reshapes;
mod types;
mod upgrade;
mod weights;

use std::collections::{HashMap, HashSet};

use crate::Release;
use crate::error::{Error, Result};
use crate::formats::zero_byte;
use crate::lex::{Kind, Lexer, Token, unescape};
use crate::limits::{MAX_NESTING, MAX_OPERATIONS, MAX_TEXT, MAX_TOKEN};
use crate::operations::{Operation, Operations};
use crate::place::Position;
use aliases::Aliases;
use edit::Editor;
pub use edit::Shifts;
use reshapes::Reshapes;
use types::Shape;
use upgrade::Header;
pub use upgrade::before_1_0;
pub use weights::{Blob, Blobs, no_data};
use weights::{Booleans, Single};

/// More names than this explain nothing more.
const MAX_MENTIONS: usize = 2000;

pub struct Scanned {
    /// For MLIR's parser.
    pub text: String,
    pub blobs: Blobs,
    pub shifts: Shifts,
    pub clues: Clues,
}

/// What MLIR's parser will not say, since it stops at its first error and passes over some faults.
/// Positions are in the changed text.
#[derive(Default)]
pub struct Clues {
    pub mentions: Vec<Mention>,
    /// The first attribute from before TOSA 1.0, and what to say of it.
    pub outdated: Option<(Position, String)>,
    /// The first property that its operation lacks, which MLIR drops, and what to say of it.
    pub dropped: Option<(Position, String)>,
    /// The line of the innermost bracket that is still open at the end.
    pub unclosed: Option<usize>,
}

/// The first use of an operation, or of a type that TOSA 1.0 lacks.
pub struct Mention {
    pub name: String,
    pub position: Position,
    pub is_type: bool,
    /// MLIR reads an operation that it does not know only in the generic form.
    pub is_generic: bool,
}

/// `blobs` are those that a listing of bytecode refers to.
pub fn scan(text: &str, blobs: Blobs, table: Operations, release: Release) -> Result<Scanned> {
    let text = text.as_bytes();
    let mut scanner = Scanner {
        text,
        table,
        lexer: Lexer { text, at: 0 },
        editor: Editor::new(text),
        previous: Default::default(),
        brackets: Vec::new(),
        operators: 0,
        operations: 0,
        current: None,
        header: None,
        aliases: Aliases::default(),
        mentioned: HashSet::new(),
        clues: Clues::default(),
        definitions: HashMap::new(),
        last_value: b"",
        reshapes: Reshapes::default(),
        booleans: Booleans::default(),
        blobs,
        singles: Vec::new(),
        shapes: HashMap::new(),
        release,
    };
    scanner.run()?;
    scanner.booleans.check(text)?;
    let Scanner { editor, blobs, mut clues, brackets, singles, .. } = scanner;
    clues.unclosed = brackets.last().map(|bracket| Position::of(text, bracket.token.start).line);
    let (mut changed, shifts) = editor.finish();
    singles.iter().try_for_each(|single| single.fill(text, &mut changed, &blobs))?;
    if let Some(at) = memchr::memchr(0, &changed) {
        let position = Some(shifts.restore(Position::of(&changed, at)));
        return Err(Error { position, ..zero_byte() });
    }
    let text = String::from_utf8(changed).expect("every change is of whole characters");
    Ok(Scanned { text, blobs, shifts, clues })
}

#[derive(Default)]
struct Bracket<'t> {
    token: Token<'t>,
    /// The name before `: {`, as in a file's resources.
    key: &'t [u8],
    /// Whether this is in a dialect's own attribute or type, where any text may stand.
    is_opaque: bool,
    /// What the upgrade writes in place of the closing bracket.
    closing: Option<&'static str>,
    /// Whether it holds an attribute's value in the newer syntax.
    is_value: bool,
    /// Whether it is the `<` of an operation's `<{...}>`.
    has_properties: bool,
}

struct Scanner<'t> {
    text: &'t [u8],
    table: Operations,
    lexer: Lexer<'t>,
    editor: Editor<'t>,
    /// The last token, and the one before it.
    previous: [Token<'t>; 2],
    /// Those that are open.
    brackets: Vec<Bracket<'t>>,
    /// How many the current affine expression has had.
    operators: usize,
    operations: usize,
    /// The latest operation, if the table has it.
    current: Option<&'static Operation>,
    header: Option<Header>,
    aliases: Aliases<'t>,
    mentioned: HashSet<(&'t [u8], bool)>,
    clues: Clues,
    /// For each alias, where the attribute or type that it stands for starts.
    definitions: HashMap<&'t [u8], Lexer<'t>>,
    /// The name of the value that was last defined or used.
    last_value: &'t [u8],
    reshapes: Reshapes<'t>,
    booleans: Booleans,
    blobs: Blobs,
    singles: Vec<Single<'t>>,
    /// Of the aliases that stand for tensor types.
    shapes: HashMap<&'t [u8], Shape<'t>>,
    release: Release<'t>,
}

impl<'t> Scanner<'t> {
    fn run(&mut self) -> Result<()> {
        loop {
            let token = self.lexer.token_or_comment();
            self.step(token).map_err(|error| error.or_at(self.text, token.start))?;
            match token.kind {
                Kind::End => return Ok(()),
                Kind::Comment => {}
                _ => self.previous = [token, self.previous[0]],
            }
        }
    }

    fn step(&mut self, token: Token<'t>) -> Result<()> {
        self.check_property(token);
        self.check_concat(token)?;
        match token.kind {
            Kind::Word | Kind::Name | Kind::Number if token.text.len() > MAX_TOKEN => {
                let message = format!("a name or number of more than {MAX_TOKEN} characters");
                return Err(Error::over_limit(message));
            }
            Kind::Word => self.word(token)?,
            Kind::Name => self.name(token)?,
            Kind::String => self.string(token)?,
            Kind::Mark => self.mark(token)?,
            Kind::OpenString if self.lexer.rest().trim_ascii_start().is_empty() => {
                return Err(Error::invalid("the file ends in this string; was it cut short?"));
            }
            Kind::OpenString => {
                let message = "this string does not end on its line; were long lines wrapped?";
                return Err(Error::invalid(message));
            }
            // MLIR reads such text twice, and takes this for a comment only the second time.
            Kind::Comment if self.is_opaque() => {
                self.lexer.at = token.start + 2;
                self.editor.replace(token.start..self.lexer.at, "__");
            }
            Kind::Comment | Kind::Number | Kind::End => {}
        }
        if self.editor.length_to(self.lexer.at) > MAX_TEXT {
            return Err(too_much_text());
        }
        Ok(())
    }

    fn word(&mut self, token: Token<'t>) -> Result<()> {
        match token.text {
            b"mod" | b"floordiv" | b"ceildiv" => self.operator(),
            b"loc" if self.lexer.peek().is("(") => self.location(token),
            b"tensor" | b"vector" | b"memref" => self.shaped_type(token),
            b"dense_resource" => self.use_of_resource(token),
            b"array" => self.array_type(),
            b"func" if self.is_old_function() => {
                Err(Error::unsupported(before_1_0("'func' gave way to 'func.func'")))
            }
            b"dense" | b"opaque" => self.check_not_elided(token),
            _ if self.names_an_operation(token) => {
                self.check_listed_elements(token).and_then(|()| self.operation(token))
            }
            _ => self.attribute(token).and_then(|()| self.scalar_type(token)),
        }
    }

    fn string(&mut self, token: Token<'t>) -> Result<()> {
        if token.text.starts_with(b"\"0x") {
            self.hex_string(token)
        } else if self.names_an_operation(token) {
            self.operation(token)
        } else {
            self.attribute(token)
        }
    }

    fn name(&mut self, token: Token<'t>) -> Result<()> {
        match token.text {
            [b'#' | b'!', ..] if token.text.contains(&b'.') => self.dialect_name(token),
            [b'#' | b'!', ..] if self.brackets.is_empty() && self.lexer.peek().is("=") => {
                self.aliases.begin(token.text, self.editor.length_to(token.start));
                let mut ahead = self.lexer;
                ahead.token();
                self.definitions.insert(token.text, self.resolved(ahead));
                self.shapes.extend(self.tensor_type(ahead).map(|shape| (token.text, shape)));
                Ok(())
            }
            [b'#', b'0'..=b'9', ..] if self.previous[0].text.starts_with(b"%") => {
                types::check_result_number(token)
            }
            [b'#' | b'!', ..] => self.aliases.refer(token.text, self.brackets.len()),
            [b'%', ..] => {
                self.last_value = token.text;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn mark(&mut self, token: Token<'t>) -> Result<()> {
        match token.text {
            b"(" | b"[" | b"{" | b"<" | b"{-#" => return self.open(token, None, false),
            b")" => return self.close(token, "("),
            b"]" => return self.close(token, "["),
            b"}" => return self.close(token, "{"),
            b">" => return self.close(token, "<"),
            b"#-}" => return self.close(token, "{-#"),
            b"+" | b"-" | b"*" => return self.operator(),
            b"," | b"=" => self.operators = 0,
            b":" => {
                self.operators = 0;
                self.header.take_if(|header| header.depth == self.brackets.len());
            }
            [0] => return Err(zero_byte()),
            [..b' ' | 0x7F..] if !self.is_opaque() => return Err(self.stray_character(token)),
            _ => {}
        }
        Ok(())
    }

    fn is_opaque(&self) -> bool {
        self.brackets.last().is_some_and(|bracket| bracket.is_opaque)
    }

    fn open(
        &mut self,
        token: Token<'t>,
        closing: Option<&'static str>,
        is_value: bool,
    ) -> Result<()> {
        let [last, before] = self.previous;
        let follows_a_dialect = token.is("<") && matches!(last.text, [b'#' | b'!', ..]);
        let (is_opaque, key) = (self.is_opaque() || follows_a_dialect, before.unquoted());
        // They follow the operands in the generic form, and the name in linalg's own.
        let is_after_name = self.current.is_some_and(|operation| last.is(operation.name));
        let has_properties = token.is("<") && (last.is(")") || is_after_name) && !is_opaque;
        self.brackets.push(Bracket { token, key, is_opaque, closing, is_value, has_properties });
        self.aliases.reach(self.brackets.len())
    }

    fn close(&mut self, token: Token<'t>, opening: &str) -> Result<()> {
        // Comparisons in affine sets are written with `<` and `>`, and pair with nothing.
        let is_comparison = |bracket: &mut Bracket| bracket.token.is("<") && opening != "<";
        while self.brackets.pop_if(is_comparison).is_some() {}
        // MLIR reports a bracket that is closed by another kind.
        let Some(bracket) = self.brackets.pop_if(|bracket| bracket.token.is(opening)) else {
            return Ok(());
        };
        match bracket.closing {
            Some(closing) if bracket.is_value => return self.end_value(token, closing),
            Some(closing) => self.editor.replace(token.range(), closing),
            None => {}
        }
        Ok(())
    }

    fn operator(&mut self) -> Result<()> {
        self.operators += 1;
        if self.operators > MAX_NESTING {
            let message = format!("an expression with more than {MAX_NESTING} operators");
            return Err(Error::over_limit(message));
        }
        Ok(())
    }

    /// Without its `loc(...)`, an operation gets its place in this file, where errors should point.
    /// One that is an attribute's value stays, but empty, since locations nest without bound.
    fn location(&mut self, token: Token<'t>) -> Result<()> {
        let is_value = self.previous[0].is_any(&["=", ",", "[", "(", "<"]);
        self.skip_brackets("(", ")")?;
        let with = if is_value { "loc(unknown)" } else { " " };
        self.editor.replace_lines(token.start..self.lexer.at, with);
        Ok(())
    }

    /// Passes the bracket that comes next, and all up to the one that closes it.
    fn skip_brackets(&mut self, opening: &str, closing: &str) -> Result<()> {
        let mut depth = 0usize;
        loop {
            let token = self.lexer.token();
            if token.kind == Kind::End {
                return Err(Error::invalid(format!("this lacks its closing '{closing}'")));
            }
            depth = depth + usize::from(token.is(opening)) - usize::from(token.is(closing));
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Regions and dictionaries are both in braces, but what follows a key follows no operation.
    fn names_an_operation(&self, token: Token) -> bool {
        let in_a_region = self.brackets.last().is_none_or(|each| each.token.is("{"))
            && !self.is_opaque()
            && !self.is_in_resources();
        in_a_region
            && match token.kind {
                Kind::String => !self.previous[0].is("@") && self.lexer.peek().is("("),
                _ if token.text.contains(&b'.') || token.is_any(&["module", "call", "return"]) => {
                    !self.lexer.peek().is_any(&["=", ",", "}"])
                }
                _ => false,
            }
    }

    fn operation(&mut self, token: Token<'t>) -> Result<()> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(too_many_operations());
        }
        self.aliases.end(self.editor.length_to(token.start));
        if token.text.contains(&b'.') {
            self.mention(token, false);
        }
        self.current = self.table.find(unescape(token.unquoted()).as_bytes());
        self.check_reshape(token)?;
        self.begin_header(token)
    }

    fn mention(&mut self, token: Token<'t>, is_type: bool) {
        let (name, is_generic) = (token.unquoted(), token.kind == Kind::String);
        if self.mentioned.len() < MAX_MENTIONS && self.mentioned.insert((name, is_generic)) {
            let name = String::from_utf8_lossy(&name[..name.len().min(200)]).into_owned();
            let position = self.editor.position(token.start);
            self.clues.mentions.push(Mention { name, position, is_type, is_generic });
        }
    }

    fn stray_character(&self, token: Token) -> Error {
        let bytes = &self.text[token.start..self.text.len().min(token.start + 4)];
        let character = bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        let cure = match character {
            _ if character.is_alphanumeric() => {
                "put a symbol's name in quotes, as in @\"name\", and keep other names to ASCII"
            }
            '\u{2018}'..='\u{201F}' => "use a straight quote",
            _ if character.is_whitespace() => "use a plain space",
            _ if character.is_control() || character == '\u{FEFF}' => "delete it",
            _ => "write it in ASCII, or delete it",
        };
        Error::invalid(format!(
            "the character U+{:04X} may stand only in a string or a comment; {cure}",
            u32::from(character)
        ))
    }
}

pub fn too_much_text() -> Error {
    let gibibytes = MAX_TEXT >> 30;
    Error::over_limit(format!("more than {gibibytes} GiB of text besides hexadecimal weights"))
}

pub fn too_many_operations() -> Error {
    Error::over_limit(format!("more than {MAX_OPERATIONS} operations"))
}
