//! The code as text, and each kernel's lines of it.

use tosac::runtime::Bundle;
use tosac_report::{Excerpt, Listing, Report};
use tosac_shaders::Module;
use tosac_shaders::disassemble::{disassemble, plain};

use crate::cli::Failure;

pub fn add(report: &mut Report, bundle: &Bundle) -> Result<(), Failure> {
    let (kernels, mut shown) = (&bundle.manifest().kernels, report.kernels.iter_mut());
    for together in kernels.chunk_by(|a, b| a.file == b.file) {
        let name = together[0].file.clone();
        let text = text(&name, &bundle.code()[&name])?;
        let (lines, mut done): (Vec<&str>, _) = (text.lines().collect(), 0);
        for (kernel, shown) in together.iter().zip(&mut shown) {
            // A shader has a file to itself.
            let own = if kernel.shader.is_none() { find(&lines, done, &kernel.name) } else { None };
            let (start, end) = own.unwrap_or((0, lines.len()));
            done = own.map_or(done, |_| end);
            shown.code = Some(Excerpt { file: report.files.len(), first: start + 1, last: end });
        }
        report.files.push(Listing { name, text });
    }
    Ok(())
}

fn text(name: &str, code: &[u8]) -> Result<String, Failure> {
    if !name.ends_with(".spv") {
        return Ok(String::from_utf8_lossy(code).into());
    }
    let module = Module::parse(code).map_err(|why| Failure::internal(format!("{name}: {why}")))?;
    Ok(plain(&[(String::new(), disassemble(&module))]))
}

/// The range of a function in PTX or in C-like source, with the comment before it.
fn find(lines: &[&str], from: usize, name: &str) -> Option<(usize, usize)> {
    let opening = format!(" {name}(");
    let is_head = |line: &str| !line.starts_with("//") && line.contains(&opening);
    let head = (from..lines.len()).find(|&at| is_head(lines[at]))?;
    let start = (from..head).rfind(|&at| lines[at].is_empty()).map_or(from, |gap| gap + 1);
    Some((start, (head..lines.len()).find(|&at| lines[at] == "}")? + 1))
}
