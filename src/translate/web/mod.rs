//! What a `wgsl` bundle has for WebGPU besides its kernels: `model.js`, which is the manifest as code
//! after the runtime in this folder, and its type declarations.

mod copies;
mod program;

use std::collections::BTreeMap;

use tosac_runtime::Tensor;
use tosac_runtime::manifest::Manifest;

use crate::error::Result;

const RUNTIME: [&str; 3] =
    [include_str!("api.js"), include_str!("tensors.js"), include_str!("call.js")];
const DECLARATIONS: &str = include_str!("model.d.ts");

pub fn complete(
    manifest: &mut Manifest,
    weights: &[Tensor],
    files: &mut BTreeMap<String, Vec<u8>>,
) -> Result<()> {
    if copies::replace(manifest) {
        files.insert(copies::FILE.into(), copies::CODE.into());
    }
    let module = [&program::write(manifest, weights)?[..], &RUNTIME.join("\n")].join("\n");
    files.insert("model.js".into(), module.into());
    files.insert("model.d.ts".into(), DECLARATIONS.into());
    Ok(())
}
