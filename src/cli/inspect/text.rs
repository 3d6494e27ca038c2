//! Pieces of the reports' text.

use std::fmt::Display;

use tosac_shaders::disassemble::printable;

use crate::cli::print;

/// Names come from files, and may hold anything.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let clean = |row: &[String; N]| row.each_ref().map(|cell| printable(cell));
    print::table(&rows.iter().map(clean).collect::<Vec<_>>())
}

/// The line that starts a kernel's part of a report.
pub fn kernel_heading(name: &str, [x, y, z]: [u32; 3], shared_bytes: u64) -> String {
    let name = printable(name);
    format!("kernel {name}: workgroup {x}x{y}x{z}, {shared_bytes} bytes of shared memory")
}

/// An indented table, or nothing if it has no rows.
pub fn section<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return String::new();
    }
    table(&rows).lines().fold(String::new(), |text, line| text + "  " + line + "\n")
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
