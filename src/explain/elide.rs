//! Takes the values of constant tensors out of printed IR. Small ones stand there, and are weights too.

/// Longer strings are an exporter's data.
const LONGEST_STRING: usize = 200;

/// Lines keep their numbers. A single value stays, and so do shapes and the vectors of kernels.
pub fn without_weights(text: &str) -> String {
    // Resources are printed last, from the start of a line.
    let mut rest = text.split_once("\n{-#").map_or(text, |(module, _)| module);
    let mut kept = String::with_capacity(rest.len());
    while let Some(at) = rest.find(['"', '<']) {
        let (before, after) = rest.split_at(at);
        kept += before;
        let is_literal = before.ends_with("dense") || before.ends_with("sparse");
        let (length, replacement) = if after.starts_with('"') {
            let length = string_length(after);
            (length, (length > LONGEST_STRING).then_some("\"...\""))
        } else if is_literal && let Some(end) = after.find('>') {
            (end + 1, is_weight(&after[1..end], &after[end + 1..]).then_some("<...>"))
        } else {
            (1, None)
        };
        kept += replacement.unwrap_or(&after[..length]);
        rest = &after[length..];
    }
    kept + rest
}

fn is_weight(values: &str, rest: &str) -> bool {
    let ty = rest.split_once('>').map_or(rest, |(ty, _)| ty);
    values.starts_with(['[', '"']) && !ty.starts_with(" : vector<") && !ty.ends_with("index")
}

/// With both quotes. MLIR prints a quote inside a string as `\22`.
fn string_length(text: &str) -> usize {
    text[1..].find('"').map_or(text.len(), |end| end + 2)
}
