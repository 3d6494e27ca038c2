//! The report on a bundle.

use serde_json::{Value, json};
use tosac::runtime::manifest::{Kernel, Size, TensorType};
use tosac::runtime::{Bundle, Tensor};

use super::interface::Interface;
use super::program::list_steps;
use super::text::{join, table};

/// The manifest, with the kernels' interfaces, the types of the weights and a few totals added.
pub fn as_json(bundle: &Bundle, interfaces: &[Interface]) -> Value {
    let manifest = bundle.manifest();
    let weight = |(name, weight): (&String, &Tensor)| json!({"name": name, "element": weight.element(), "shape": weight.shape()});
    let mut report = json!(manifest);
    report["weights"] = manifest.weights.iter().zip(bundle.weights()).map(weight).collect();
    report["workspace_bytes"] = manifest.workspace_bytes.as_fixed().into();
    report["weight_bytes"] = weight_bytes(bundle).into();
    report["launch_count"] = manifest.launch_count().into();
    for (index, other) in manifest.each_entry().skip(1).enumerate() {
        let own = &mut report["other_entries"][index];
        own["workspace_bytes"] = other.workspace_bytes.as_fixed().into();
        own["launch_count"] = other.launch_count().into();
    }
    for (index, interface) in interfaces.iter().enumerate() {
        interface.add_to_json(&mut report["kernels"][index]);
    }
    report
}

fn weight_bytes(bundle: &Bundle) -> usize {
    bundle.weights().iter().map(|weight| weight.bytes().len()).sum()
}

pub fn as_text(bundle: &Bundle, interfaces: &[Interface]) -> String {
    let manifest = bundle.manifest();
    let types = |types: &[TensorType], names: &[String]| {
        let name =
            |number: usize| names.get(number).map_or(String::new(), |it| format!("{it:?}: "));
        join(types.iter().enumerate().map(|(number, ty)| name(number) + &with_sizes(ty)))
    };
    let summary = [
        ("entry", format!("@{}", manifest.entry)),
        ("target", format!("{} for {}", manifest.target, manifest.arch)),
        ("inputs", types(&manifest.inputs, &manifest.input_names)),
        ("outputs", types(&manifest.outputs, &manifest.output_names)),
        ("weights", format!("{}, {} bytes", manifest.weights.len(), weight_bytes(bundle))),
        ("workspace", format!("{} bytes", manifest.workspace_bytes)),
        ("launches", manifest.launch_count().to_string()),
    ];
    let mut text = table(&summary.map(|(label, value)| [label.into(), value]));
    for other in manifest.each_entry().skip(1) {
        let summary = [
            ("entry", format!("@{}", other.entry)),
            ("inputs", types(&other.inputs, &other.input_names)),
            ("outputs", types(&other.outputs, &other.output_names)),
            ("workspace", format!("{} bytes", other.workspace_bytes)),
            ("launches", other.launch_count().to_string()),
        ];
        text += &format!("\n{}", table(&summary.map(|(label, value)| [label.into(), value])));
    }

    if !manifest.kernels.is_empty() {
        let heading = ["kernel", "workgroup", "shared bytes", "schedule", "source operations"];
        let mut rows = vec![heading.map(String::from)];
        rows.extend(manifest.kernels.iter().map(kernel_row));
        text += &format!("\n{}", table(&rows));
    }
    for interface in interfaces {
        text += &format!("\n{}", interface.as_text());
    }
    for (entry, program) in manifest.entries().into_iter().zip(manifest.programs()) {
        text += &match manifest.other_entries.is_empty() {
            true => "\nhost program\n".into(),
            false => format!("\nhost program of @{entry}\n"),
        };
        list_steps(&mut text, manifest, program, 1);
    }
    text
}

fn kernel_row(kernel: &Kernel) -> [String; 5] {
    // A fused kernel can have dozens. The JSON has them all.
    const SHOWN: usize = 4;
    let more =
        (kernel.sources.len() > SHOWN).then(|| format!("{} more", kernel.sources.len() - SHOWN));
    let [x, y, z] = kernel.workgroup_size;
    [
        kernel.name.clone(),
        format!("{x}x{y}x{z}"),
        kernel.shared_bytes.to_string(),
        kernel.schedule.clone(),
        join(kernel.sources.iter().take(SHOWN).cloned().chain(more)),
    ]
}

/// A type, and what its dynamic sizes are.
fn with_sizes(ty: &TensorType) -> String {
    let dynamic =
        join(ty.shape.iter().filter(|size| size.as_fixed().is_none()).map(Size::to_string));
    if dynamic.is_empty() { ty.to_string() } else { format!("{ty} ({dynamic})") }
}
