use super::*;
use crate::runtime::ElementType::*;

type Outcome<T = ()> = Result<T, Error>;

/// The call must fail with the message, at this line of this file.
macro_rules! assert_mistake {
    ($call:expr, $message:expr) => {
        let error = $call.expect_err("the call is a mistake").to_string();
        assert!(error.contains(&format!("{}:{}:", file!(), line!())), "wrong place: {error}");
        assert!(error.contains($message), "wrong message: {error}");
    };
}

mod beyond;
mod control;
mod custom;
mod dynamic;
mod mistakes;
mod operations;

#[track_caller]
fn assert_holds(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

fn tensor<T: Element>(shape: &[u64], values: &[T]) -> Tensor {
    Tensor::from_slice(shape, values).expect("the values fill the shape")
}

/// Checks each value's type, then has MLIR verify them all, and gives the program's text.
#[track_caller]
fn assert_types(b: Builder, cases: &[(Value, &str)]) -> Outcome<String> {
    for (i, &(value, wanted)) in cases.iter().enumerate() {
        assert_eq!(b.type_of(value)?.to_string(), format!("tensor<{wanted}>"), "case {i}");
    }
    Ok(b.finish(&cases.iter().map(|case| case.0).collect::<Vec<_>>())?.to_string())
}

fn load(program: &Program) -> Outcome<crate::runtime::Program> {
    let bundle = crate::compile(&program.source(), &crate::Options::default())?.value;
    Ok(crate::runtime::Device::sim().load(&bundle).expect("sim loads the bundle"))
}
