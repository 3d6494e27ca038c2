//! Standard output and standard error. Unlike `println!`, these do not panic on a closed pipe.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::AnsiColor;

use super::Failure;

pub fn bytes(data: &[u8]) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    written(out.write_all(data).and_then(|()| out.flush()))
}

/// A reader that has seen enough is no failure, and the command still does the rest of its work.
pub fn written(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::refused(format_args!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints text to standard output, ending in one newline.
pub fn lines(text: &str) -> Result<(), Failure> {
    bytes(text.trim_end_matches('\n').as_bytes())?;
    bytes(b"\n")
}

/// Prints text to standard error, ending in one newline.
pub fn diagnostic(text: impl Display) {
    let mut text = text.to_string();
    if has_colour(&io::stderr()) {
        text = text.lines().map(|line| coloured(line) + "\n").collect();
    }
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{}", text.trim_end());
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    let is_declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
    stream.is_terminal() && !is_declined
}

/// A line with its label or its caret in colour. Excerpts are indented, and stay as they are.
fn coloured(line: &str) -> String {
    let labels = [("error:", AnsiColor::Red), ("note:", AnsiColor::Cyan), ("^", AnsiColor::Green)];
    let place = |(label, colour): (&'static str, AnsiColor)| {
        let may_be_there = if label == "^" { line.trim() == label } else { !line.starts_with(' ') };
        Some((line.find(label).filter(|_| may_be_there)?, label, colour))
    };
    let Some((at, label, colour)) = labels.into_iter().filter_map(place).min() else {
        return line.into();
    };
    let style = colour.on_default().bold();
    format!("{}{style}{label}{style:#}{}", &line[..at], &line[at + label.len()..])
}

pub fn note(message: impl Display) {
    diagnostic(format_args!("note: {message}"));
}

/// Rows as lines, with the columns aligned.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += cell;
            line += &" ".repeat(width - cell.chars().count() + 2);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}
