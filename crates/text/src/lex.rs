//! MLIR's tokens. They must end where MLIR's own do, or a bracket could hide from the limits.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a type or an operation's name.
    Word,
    /// With its sigil: `%value`, `@symbol`, `^block`, `#attribute` or `!type`.
    Name,
    Number,
    String,
    /// One that its line or the file ends in.
    OpenString,
    Comment,
    /// Punctuation, or any other byte.
    Mark,
    #[default]
    End,
}

#[derive(Clone, Copy, Default)]
pub struct Token<'t> {
    pub kind: Kind,
    pub text: &'t [u8],
    pub start: usize,
}

impl<'t> Token<'t> {
    pub fn is(self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_any(self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end()
    }

    /// A string without its quotes, or any other token as it is.
    pub fn unquoted(self) -> &'t [u8] {
        match self.kind {
            Kind::String => &self.text[1..self.text.len() - 1],
            _ => self.text,
        }
    }
}

/// Copy it to look ahead.
#[derive(Clone, Copy)]
pub struct Lexer<'t> {
    pub text: &'t [u8],
    pub at: usize,
}

impl<'t> Lexer<'t> {
    /// The next token that is not a comment.
    pub fn token(&mut self) -> Token<'t> {
        self.skip_gap();
        self.token_or_comment()
    }

    pub fn peek(mut self) -> Token<'t> {
        self.token()
    }

    /// Takes these tokens, if they all come next.
    pub fn take(&mut self, texts: &[&str]) -> bool {
        let mut ahead = *self;
        let found = texts.iter().all(|text| ahead.token().is(text));
        if found {
            *self = ahead;
        }
        found
    }

    /// Passes spaces and comments.
    pub fn skip_gap(&mut self) {
        self.at += run(self.rest(), is_space);
        while self.rest().starts_with(b"//") {
            self.at += comment_length(self.rest());
            self.at += run(self.rest(), is_space);
        }
    }

    pub fn rest(self) -> &'t [u8] {
        &self.text[self.at..]
    }

    pub fn token_or_comment(&mut self) -> Token<'t> {
        let start = self.at + run(self.rest(), is_space);
        let rest = &self.text[start..];
        let (kind, length) = match rest {
            [] => (Kind::End, 0),
            [b'/', b'/', ..] => (Kind::Comment, comment_length(rest)),
            [b'"', ..] => string(rest),
            [b'-', b'>', ..] => (Kind::Mark, 2),
            [b'{', b'-', b'#', ..] | [b'#', b'-', b'}', ..] => (Kind::Mark, 3),
            [b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, run(rest, is_in_word)),
            [b'@', name @ ..] => (Kind::Name, 1 + run(name, is_in_word)),
            [b'%' | b'^' | b'#' | b'!', name @ ..] => match name.first() {
                Some(b'0'..=b'9') => (Kind::Name, 1 + run(name, u8::is_ascii_digit)),
                _ => (Kind::Name, 1 + run(name, |byte| is_in_word(byte) || *byte == b'-')),
            },
            _ => (Kind::Mark, 1),
        };
        self.at = start + length;
        Token { kind, text: &rest[..length], start }
    }
}

/// How many of the first bytes pass the test.
pub fn run(text: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    text.iter().position(|byte| !test(byte)).unwrap_or(text.len())
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

pub fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

fn comment_length(text: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

fn string(text: &[u8]) -> (Kind, usize) {
    let mut at = 1;
    while let Some(length) = text.get(at..).and_then(|r| memchr::memchr3(b'"', b'\\', b'\n', r)) {
        at += length;
        match text[at..] {
            [b'"', ..] => return (Kind::String, at + 1),
            [b'\\', b'\n', ..] => at += 1,
            [b'\\', ..] => at += 2,
            _ => return (Kind::OpenString, at),
        }
    }
    (Kind::OpenString, text.len())
}

fn number_length(text: &[u8]) -> usize {
    let digits = |from: usize| from + run(&text[from..], u8::is_ascii_digit);
    if let [b'0', b'x', first, ..] = text
        && first.is_ascii_hexdigit()
    {
        return 2 + run(&text[2..], u8::is_ascii_hexdigit);
    }
    let whole = digits(0);
    if text.get(whole) != Some(&b'.') {
        return whole;
    }
    let fraction = digits(whole + 1);
    match text[fraction..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
            digits(fraction + 2)
        }
        _ => fraction,
    }
}

/// What stands between a string's quotes, with its escapes resolved.
pub fn unescape(mut text: &[u8]) -> String {
    let mut bytes = Vec::new();
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    loop {
        let (byte, length) = match text {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high * 16 + low) as u8, 3)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}

/// A string's token for these bytes.
pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:02X}"),
        }
    }
    text + "\""
}
