//! Rewrites the TOSA of other versions of MLIR as MLIR 22 reads it, a bracket at a time.
//!
//! ```text
//!  tosa.argmax %x axis(1) nan_mode<IGNORE> {tag}                                   LLVM 24
//! "tosa.argmax"(%x) {axis = 1 : i32, nan_mode = #tosa.nan_mode<IGNORE>, tag}
//! ```
//!
//! The result is in the generic form, because some of MLIR 22's own parsers refuse a dictionary
//! that has an exporter's attribute in it.

use super::Scanner;
use crate::error::{Error, Result};
use crate::lex::{Kind, Lexer, Token, is_in_word};
use crate::operations::{Form, Operation};

/// The operations whose operands changed with TOSA 1.0, and how many each had before.
const OLD_OPERANDS: [(&str, usize); 15] = [
    ("tosa.avg_pool2d", 1),
    ("tosa.conv2d", 3),
    ("tosa.conv3d", 3),
    ("tosa.depthwise_conv2d", 3),
    ("tosa.matmul", 2),
    ("tosa.mul", 2),
    ("tosa.negate", 1),
    ("tosa.pad", 2),
    ("tosa.rescale", 1),
    ("tosa.reshape", 1),
    ("tosa.resize", 1),
    ("tosa.slice", 1),
    ("tosa.tile", 1),
    ("tosa.transpose", 2),
    ("tosa.transpose_conv2d", 3),
];

/// Attributes that TOSA 1.0 renamed, and what each became.
const OLD_ATTRIBUTES: [(&str, &str); 5] = [
    ("value", "values"),
    ("min_fp", "min_val"),
    ("min_int", "min_val"),
    ("max_fp", "max_val"),
    ("max_int", "max_val"),
];

/// The draft of TOSA 1.1 gives this to `tosa.cast`. MLIR 22 would ignore it there.
const UNSIGNED: &str = "input_unsigned";

/// A TOSA operation, from its name to its types.
#[derive(Clone, Copy)]
pub struct Header {
    operation: &'static Operation,
    /// How many brackets are open around it.
    pub depth: usize,
    /// Whether its attributes are in the newer syntax.
    is_newer: bool,
    /// Whether the dictionary for those has been opened.
    has_begun: bool,
}

/// Whether `axis(` or `mode<` comes next.
fn starts_newer_attribute(mut lexer: Lexer) -> bool {
    lexer.token().kind == Kind::Word && lexer.token().is_any(&["(", "<"])
}

/// Passes a list of values, and counts them.
fn operands(lexer: &mut Lexer) -> usize {
    let mut count = 0;
    loop {
        let mut ahead = *lexer;
        if (count > 0 && !ahead.take(&[","])) || !ahead.token().text.starts_with(b"%") {
            return count;
        }
        if let [b'#', b'0'..=b'9', ..] = ahead.peek().text {
            ahead.token();
        }
        (*lexer, count) = (ahead, count + 1);
    }
}

impl<'t> Scanner<'t> {
    pub(super) fn begin_header(&mut self, name: Token<'t>) -> Result<()> {
        self.header = None;
        let Some(operation) = self.current.filter(|each| each.name.starts_with("tosa.")) else {
            return Ok(());
        };
        let (mut ahead, is_generic) = (self.lexer, name.kind == Kind::String);
        if is_generic {
            ahead.token();
        }
        let count = operands(&mut ahead);
        let next = ahead.peek();
        if OLD_OPERANDS.contains(&(operation.name, count)) && next.is_any(&["{", ":", ")"]) {
            return Err(old_operands(operation, count));
        }

        let is_newer = !is_generic && starts_newer_attribute(ahead);
        self.booleans.is_newer |= is_newer;
        let has_enum = operation.attributes.iter().any(|each| matches!(each.form, Form::Enum(_)));
        if is_newer || (!is_generic && next.is("{") && (has_enum || !operation.has_custom_form)) {
            self.editor.replace(name.range(), &format!("\"{}\"(", operation.name));
            self.editor.replace(ahead.at..ahead.at, ")");
            self.lexer = ahead;
        }
        let depth = self.brackets.len();
        self.header = Some(Header { operation, depth, is_newer, has_begun: false });

        // An operation with no attributes of its own may not have even harmless properties.
        if operation.name == "tosa.cast" && (!is_generic || ahead.take(&[")"])) {
            let start = ahead.at;
            if ahead.take(&["<", "{", UNSIGNED, "=", "false", "}", ">"]) {
                self.editor.replace_lines(start..ahead.at, "");
                self.lexer = ahead;
            }
        }
        Ok(())
    }

    /// A word or a string, which may be the name of one of the current operation's attributes.
    pub(super) fn attribute(&mut self, name: Token<'t>) -> Result<()> {
        let Some(header) = self.header else { return Ok(()) };
        let mut ahead = self.lexer;
        match self.brackets.get(header.depth..) {
            Some([]) if header.is_newer && name.kind == Kind::Word => {
                let opening = ahead.token();
                if opening.is_any(&["(", "<"]) {
                    self.lexer = ahead;
                    self.begin_value(header, name, opening)?;
                }
            }
            Some([last] | [_, last]) if last.token.is("{") && ahead.take(&["="]) => {
                self.entry(header.operation, name, ahead)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// `axis(` becomes `{axis = `.
    fn begin_value(&mut self, header: Header, name: Token<'t>, opening: Token<'t>) -> Result<()> {
        let (operation, mut ahead) = (header.operation, self.lexer);
        let form = match operation.attribute(name.text) {
            Some(attribute) => attribute.form,
            None if is_unsigned_cast(operation, name) && ahead.peek().is("false") => Form::Other,
            None => return Err(lacking(operation, name)),
        };
        if !header.has_begun {
            self.editor.replace(name.start..name.start, "{");
            self.header = Some(Header { has_begun: true, ..header });
        }
        let (start, end) = match form {
            Form::Enum(mnemonic) => (&*format!(" = #tosa.{mnemonic}<"), ">"),
            Form::I32 => (" = ", " : i32"),
            Form::Array(_) | Form::Other => (" = ", ""),
        };
        self.editor.replace(opening.range(), start);
        self.open(opening, Some(end), true)?;
        // The enumeration is a dialect's attribute now.
        self.brackets[header.depth].is_opaque = matches!(form, Form::Enum(_));

        let list = ahead.token();
        if let (Form::Array(element), true) = (form, list.is("[")) {
            let colon = if ahead.peek().is("]") { "" } else { ": " };
            self.lexer = ahead;
            self.editor.replace(list.range(), &format!("array<{element}{colon}"));
            self.open(list, Some(">"), false)?;
        }
        Ok(())
    }

    /// The dictionary goes on to the next attribute, joins the one that follows, or ends.
    pub(super) fn end_value(&mut self, closing: Token<'t>, end: &str) -> Result<()> {
        let mut ahead = self.lexer;
        let (has_next, brace) = (starts_newer_attribute(ahead), ahead.token());
        let after = match () {
            () if has_next => ",",
            () if brace.is("{") => "",
            () => "}",
        };
        self.editor.replace(closing.range(), &format!("{end}{after}"));
        if brace.is("{") {
            self.editor.replace(brace.range(), if ahead.peek().is("}") { "" } else { "," });
            self.lexer = ahead;
            self.open(brace, None, false)?;
        }
        Ok(())
    }

    /// An entry of the operation's dictionary, with `ahead` before its value.
    fn entry(
        &mut self,
        operation: &Operation,
        name: Token<'t>,
        mut ahead: Lexer<'t>,
    ) -> Result<()> {
        let (key, value) = (name.unquoted(), ahead.token());
        let outdated = match operation.attribute(key).map(|attribute| attribute.form) {
            // MLIR 21 has a string here, and MLIR 22's custom form a keyword.
            Some(Form::Enum(mnemonic)) => {
                let case = value.unquoted();
                if matches!(value.kind, Kind::Word | Kind::String) && case.iter().all(is_in_word) {
                    let case = String::from_utf8_lossy(case);
                    self.editor.replace(value.range(), &format!("#tosa.{mnemonic}<{case}>"));
                    self.lexer = ahead;
                }
                None
            }
            Some(Form::I32) if ahead.take(&[":", "i64"]) => Some("an i32 here".into()),
            Some(Form::Array(element)) if value.is("[") => {
                Some(format!("array<{element}: ...> in place of this list"))
            }
            None if is_unsigned_cast(operation, name) && !value.is("false") => {
                return Err(lacking(operation, name));
            }
            None => (OLD_ATTRIBUTES.iter())
                .find(|(old, new)| {
                    old.as_bytes() == key && operation.attribute(new.as_bytes()).is_some()
                })
                .map(|(old, new)| format!("'{new}' in place of '{old}'")),
            _ => None,
        };
        if let (Some(now), None) = (outdated, &self.clues.outdated) {
            let message = before_1_0(&format!("'{}' now has {now}", operation.name));
            self.clues.outdated = Some((self.editor.position(name.start), message));
        }
        Ok(())
    }

    /// Whether the `func` that has just been read starts a function.
    pub(super) fn is_old_function(&self) -> bool {
        let mut ahead = self.lexer;
        ahead.take(&["private"]);
        ahead.peek().text.starts_with(b"@") && !self.is_opaque()
    }

    /// `#tosa.target_env<...>` and its like say nothing of results, and change with each version.
    pub(super) fn tosa_attribute(&mut self, name: Token<'t>, mnemonic: &[u8]) -> Result<()> {
        let mut attributes = self.table.tosa().flat_map(|operation| operation.attributes);
        let is_used =
            attributes.any(|each| matches!(each.form, Form::Enum(m) if m.as_bytes() == mnemonic));
        if !is_used && self.lexer.peek().is("<") {
            self.skip_brackets("<", ">")?;
            self.editor.replace_lines(name.start..self.lexer.at, "unit ");
        }
        Ok(())
    }
}

fn is_unsigned_cast(operation: &Operation, attribute: Token) -> bool {
    operation.name == "tosa.cast" && attribute.unquoted() == UNSIGNED.as_bytes()
}

fn lacking(operation: &Operation, attribute: Token) -> Error {
    let name = String::from_utf8_lossy(attribute.unquoted());
    Error::unsupported(format!("'{}' with '{name}', which TOSA 1.0 does not have", operation.name))
}

fn old_operands(operation: &Operation, count: usize) -> Error {
    let (name, now) = (operation.name, operation.operands.join(", "));
    Error::unsupported(before_1_0(&format!("'{name}' now takes the operands ({now}), not {count}")))
}

/// The cause and the cure for a program in an early form of TOSA, with what shows that it is one.
pub fn before_1_0(sign: &str) -> String {
    format!(
        "TOSA from before 1.0: {sign}; export the model again with a torch-mlir or a TFLite \
         converter that is built on LLVM 21 or later"
    )
}
