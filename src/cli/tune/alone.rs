//! A bundle that only launches one kernel of another, so that it can be timed and checked alone.

use tosac::runtime::Bundle;
use tosac::runtime::manifest::{
    Access, Buffer, Condition, Manifest, Operand, Operator, Size, Step, TensorType,
};

use crate::cli::Failure;

/// What the kernel reads are further inputs, and what it writes are the outputs. The program's own
/// inputs stay if they give dynamic sizes. There is none if inputs of these `types` do not launch it.
pub fn bundle(whole: &Bundle, name: &str, types: &[TensorType]) -> Result<Option<Bundle>, Failure> {
    let manifest = whole.manifest();
    let Some(number) = manifest.kernels.iter().position(|kernel| kernel.name == name) else {
        return Ok(None);
    };
    let Some((grid, operands)) = launch(&manifest.program, number, types) else { return Ok(None) };
    let mut kernel = manifest.kernels[number].clone();
    kernel.parameters.iter_mut().for_each(in_first_round);

    // A tensor may have a binding for each width that it is read in.
    let mut inputs = if manifest.is_dynamic() { manifest.inputs.clone() } else { Vec::new() };
    let (mut outputs, mut places) = (Vec::<TensorType>::new(), Vec::<(&Operand, Buffer)>::new());
    // Each schedule binds tensors in the order that it first uses them, and all get the same inputs.
    let mut bound: Vec<_> = operands.iter().zip(&kernel.bindings).collect();
    bound.sort_by_cached_key(|(operand, _)| format!("{operand:?}"));
    for (operand, binding) in bound {
        if places.iter().any(|(known, _)| *known == operand) {
            continue;
        }
        let same = operands.iter().zip(&kernel.bindings).filter(|(other, _)| *other == operand);
        let bytes = same.fold(Size::Fixed(0), |most, (_, binding)| greater(most, &binding.bytes));
        let size = binding.element.bytes() as u64;
        let count = match bytes {
            Size::Fixed(bytes) => Size::Fixed(bytes / size),
            bytes => Size::Apply(Operator::FloorDiv, vec![bytes, Size::Fixed(size)]),
        };
        let (all, buffer): (_, fn(usize) -> Buffer) = match binding.access {
            Access::Read => (&mut inputs, Buffer::Input),
            Access::Write => (&mut outputs, Buffer::Output),
        };
        places.push((operand, buffer(all.len())));
        all.push(TensorType { element: binding.element, shape: vec![count] });
    }
    let moved = |operand: &Operand| {
        let (_, buffer) = *places.iter().find(|(known, _)| *known == operand)?;
        Some(Operand { buffer, offset: Size::Fixed(0) })
    };
    let operands = operands.iter().filter_map(moved).collect();
    let alone = Manifest {
        inputs,
        outputs,
        input_names: Vec::new(),
        output_names: Vec::new(),
        weights: Vec::new(),
        state: Vec::new(),
        workspace_bytes: Size::Fixed(0),
        kernels: vec![kernel],
        program: vec![Step::Launch { kernel: 0, grid: grid.clone(), operands }],
        other_entries: Vec::new(),
        ..manifest.clone()
    };
    Ok(Some(Bundle::new(alone, whole.code().clone(), Vec::new())?))
}

fn launch<'s>(
    steps: &'s [Step],
    number: usize,
    types: &[TensorType],
) -> Option<(&'s [Size; 3], &'s [Operand])> {
    let dimension = |leaf: &Size| match *leaf {
        Size::Dimension { input, axis } => Some(types[input].shape[axis].as_fixed()?.into()),
        _ => None,
    };
    steps.iter().find_map(|step| match step {
        Step::Launch { kernel, grid, operands } if *kernel == number => Some((grid, &operands[..])),
        Step::If { condition: Condition::NotNegative(size), then, otherwise }
            if let Some(value) = size.evaluate(&dimension) =>
        {
            launch(if value >= 0 { then } else { otherwise }, number, types)
        }
        Step::While { before: first, body: second, .. }
        | Step::If { then: first, otherwise: second, .. } => {
            launch(first, number, types).or_else(|| launch(second, number, types))
        }
        _ => None,
    })
}

fn greater(a: Size, b: &Size) -> Size {
    match (a, b) {
        (Size::Fixed(a), Size::Fixed(b)) => Size::Fixed(a.max(*b)),
        (a, b) => Size::Apply(Operator::Max, vec![a, b.clone()]),
    }
}

fn in_first_round(size: &mut Size) {
    match size {
        Size::Register(_) => *size = Size::Fixed(0),
        Size::Apply(_, operands) => operands.iter_mut().for_each(in_first_round),
        _ => {}
    }
}
