//! Splits PTX text into tokens, on demand.

use crate::error::{Error, Result, error};

/// A cursor over tokens. A token is a slice of the text, and the empty one is the end.
pub(super) struct Tokens<'a> {
    rest: &'a str,
    /// The line on which `rest` starts.
    rest_line: u32,
    pub current: &'a str,
    /// The line of the token that was taken last.
    pub line: u32,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Tokens { rest: text, rest_line: 1, current: "", line: 1 };
        tokens.take();
        tokens
    }

    pub fn take(&mut self) -> &'a str {
        self.line = self.rest_line;
        self.skip_space();
        let (token, rest) = self.rest.split_at(token_length(self.rest));
        self.rest = rest;
        std::mem::replace(&mut self.current, token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.current == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.current {
            "" => error!(Invalid, "expected {what}, found the end of the text"),
            token => error!(Invalid, "expected {what}, found `{token:.40}`"),
        }
        .at_line(self.rest_line)
    }

    pub fn at_name(&self) -> bool {
        self.current.bytes().next().is_some_and(|byte| is_word_byte(byte) && !byte.is_ascii_digit())
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if self.at_name() { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    /// Skips a directive that ends with its line.
    pub fn skip_line(&mut self) {
        let line = self.rest_line;
        while self.rest_line == line && !self.take().is_empty() {}
    }

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_space(&mut self) {
        loop {
            let length = if self.rest.starts_with("//") {
                self.rest.find('\n').unwrap_or(self.rest.len())
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                // An unclosed comment stays, and is refused as a stray `/`.
                comment.find("*/").map_or(0, |end| end + 4)
            } else {
                self.rest.bytes().take_while(u8::is_ascii_whitespace).count()
            };
            if length == 0 {
                return;
            }
            let (space, rest) = self.rest.split_at(length);
            let newlines = space.bytes().filter(|&byte| byte == b'\n').count();
            self.rest_line = self.rest_line.saturating_add(newlines as u32);
            self.rest = rest;
        }
    }
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let Some(first) = text.chars().next() else { return 0 };
    if first == '"' {
        return text[1..].find(['"', '\n']).map_or(text.len(), |end| end + 2);
    }
    if first != '.' && !is_word_byte(bytes[0]) {
        return first.len_utf8();
    }
    // An opcode keeps its modifiers, but `.reg.b32` is two directives.
    let mut end = 1;
    let mut decimal = false;
    loop {
        end += match bytes[end..] {
            [b':', b':', ..] => 2,
            [b'.', ..] if first != '.' => {
                decimal = first.is_ascii_digit();
                1
            }
            [b'e' | b'E', b'+' | b'-', ..] if decimal => 2,
            [byte, ..] if is_word_byte(byte) => 1,
            _ => return end,
        };
    }
}
