//! The `main.rs` of a new crate that depends on `tosac`. See scripts/check-packages.

use tosac::runtime::{Device, Tensor};
use tosac::{Options, Source};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bundle = tosac::compile(&Source::open("mlp.mlir")?, &Options::default())?.value;
    let x = Tensor::from_slice(&[1, 2, 4], &[1f32, 2., 3., 4., 4., 3., 2., 1.])?;
    println!("{:?}", Device::sim().load(&bundle)?.run(&[x])?[0].to_vec::<f32>()?);
    Ok(())
}
