//! Sizes as numbers, for inputs of chosen shapes and in the first round of every loop.

use tosac_report::Dimension;
use tosac_runtime::manifest::{Manifest, Size as Expression, TensorType as Signature};

use crate::graph::TensorType;
use crate::graph::size::Size;

pub struct Shapes(Vec<Vec<u64>>);

impl Shapes {
    /// The program must take inputs of these types.
    pub fn of(inputs: &[Signature]) -> Shapes {
        Shapes(inputs.iter().map(|ty| ty.dimensions().unwrap_or_default()).collect())
    }

    pub fn expression(&self, size: &Expression) -> i128 {
        match size {
            Expression::Fixed(value) => (*value).into(),
            Expression::Dimension { input, axis } => self.0[*input][*axis].into(),
            Expression::Apply(operator, operands) => {
                let operands: Vec<_> = operands.iter().map(|it| self.expression(it)).collect();
                operator.evaluate(&operands).expect("the inputs meet the program's requirements")
            }
            _ => 0,
        }
    }

    pub fn size(&self, size: Size) -> i64 {
        size.as_fixed().unwrap_or_else(|| self.expression(&size.expression()) as i64)
    }

    /// Of a size that is never negative.
    pub fn count(&self, size: Size) -> u64 {
        self.size(size) as u64
    }

    pub fn ty(&self, ty: &TensorType) -> Signature {
        let shape: Vec<u64> = ty.shape.iter().map(|&size| self.count(size)).collect();
        Signature::fixed(ty.element, &shape)
    }

    /// The dimensions that a caller is free to choose.
    pub fn dynamic_in(&self, manifest: &Manifest) -> Vec<Dimension> {
        let mut found = Vec::new();
        for (input, ty) in manifest.inputs.iter().enumerate() {
            let is_free = |&axis: &usize| ty.shape[axis] == Expression::Dimension { input, axis };
            let dimension = |axis: usize| Dimension { input, axis, size: self.0[input][axis] };
            found.extend((0..ty.shape.len()).filter(is_free).map(dimension));
        }
        found
    }
}
