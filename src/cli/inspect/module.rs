//! The report on a SPIR-V file, as text.

use tosac_shaders::reflect::{Kernel, Reflection, Resource};

use super::text::{kernel_heading, or_dash, section, table};

pub fn as_text(reflection: &Reflection) -> String {
    let summary = [
        ["SPIR-V".into(), reflection.spirv_version.clone()],
        ["capabilities".into(), reflection.capabilities.join(", ")],
    ];
    reflection.kernels.iter().fold(table(&summary), |text, it| text + "\n" + &kernel(it))
}

fn kernel(kernel: &Kernel) -> String {
    let resources =
        kernel.bindings.iter().chain(&kernel.push_constants).chain(&kernel.shared_variables);
    let specialized = kernel.specialization_constants.iter().map(|constant| {
        let axes = ["x", "y", "z"].into_iter().zip(kernel.workgroup_size_ids);
        let axes: Vec<_> = axes.filter(|(_, id)| *id == Some(constant.id)).map(|it| it.0).collect();
        [
            or_dash(constant.name.as_ref()),
            constant.id.to_string(),
            constant.ty.clone(),
            constant.default.to_string(),
            constant.value.to_string(),
            or_dash((!axes.is_empty()).then(|| axes.join(", "))),
        ]
    });
    let fixed = kernel.constants.iter();
    let fixed = fixed.map(|it| [it.name.clone(), it.ty.clone(), it.value.to_string()]);
    [
        kernel_heading(&kernel.name, kernel.workgroup_size, kernel.shared_bytes) + "\n",
        section(
            ["set", "binding", "name", "type", "offset", "bytes", "access", "address space"],
            resources.flat_map(resource_rows),
        ),
        section(
            ["specialization constant", "id", "type", "default", "value", "workgroup axis"],
            specialized,
        ),
        section(["constant", "type", "value"], fixed),
    ]
    .concat()
}

/// The variable, and its members below it.
fn resource_rows(resource: &Resource) -> Vec<[String; 8]> {
    let descriptor = resource.descriptor.as_ref();
    let count = match descriptor.map(|descriptor| descriptor.count) {
        None | Some(Some(1)) => String::new(),
        Some(Some(count)) => format!("[{count}]"),
        Some(None) => "[]".into(),
    };
    let mut rows = vec![[
        or_dash(descriptor.map(|descriptor| descriptor.set)),
        or_dash(descriptor.map(|descriptor| descriptor.binding)),
        or_dash(resource.name.as_ref()) + &count,
        resource.ty.clone(),
        String::new(),
        or_dash(resource.bytes.map(|bytes| size(bytes, resource.stride))),
        resource.access.to_string(),
        resource.address_space.to_string(),
    ]];
    for (index, member) in resource.members.iter().enumerate() {
        let name = format!("  .{}", member.name.clone().unwrap_or(index.to_string()));
        let stride = resource.stride.filter(|_| index + 1 == resource.members.len());
        let (offset, bytes) = (member.offset.to_string(), size(member.bytes, stride));
        rows.push(["", "", &name, &member.ty, &offset, &bytes, "", ""].map(String::from));
    }
    rows
}

fn size(bytes: u64, stride: Option<u64>) -> String {
    match (bytes, stride) {
        (_, None) => bytes.to_string(),
        (0, Some(stride)) => format!("{stride} * n"),
        (_, Some(stride)) => format!("{bytes} + {stride} * n"),
    }
}
