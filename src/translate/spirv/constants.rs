//! Specialization constants: the workgroup's size, and the dimensions that the user names. A size
//! that follows from those dimensions alone is computed in the shader, where the driver folds it.

use rspirv::spirv::{BuiltIn, Decoration, Op};
use tosac_runtime::manifest::{Constant, ConstantMeaning, ElementType, Manifest, Operator, Size};

use super::code::{Code, Val};
use super::module::{T, U32};
use super::scalars::cannot_write;
use crate::error::{Error, ErrorKind, Result};
use crate::graph::scalar::ScalarOp;
use crate::session::Session;

pub fn workgroup_size(threads: u32) -> Constant {
    let (name, meaning) = ("workgroup_size".into(), ConstantMeaning::WorkgroupSize);
    Constant { id: 0, name, element: ElementType::I32, default: threads.into(), meaning }
}

/// A constant for each dimension that the user asks for.
pub fn dimensions(session: &Session, manifest: &Manifest) -> Result<Vec<Constant>> {
    let mut constants: Vec<Constant> = Vec::new();
    for &(input, axis) in &session.options.specialized_dimensions {
        let refused = |why: String| {
            Error::new(
                ErrorKind::Usage,
                format!("cannot specialize axis {axis} of argument {input}: {why}"),
            )
        };
        let size = manifest.inputs.get(input).and_then(|ty| ty.shape.get(axis));
        let meaning = match size.ok_or_else(|| refused("there is none".into()))? {
            size @ Size::Dimension { .. } => ConstantMeaning::Size(size.clone()),
            size => return Err(refused(format!("it is always {size}"))),
        };
        if constants.iter().all(|known| known.meaning != meaning) {
            let (id, name) = (constants.len() as u32 + 1, format!("arg{input}_dim{axis}"));
            constants.push(Constant { id, name, element: ElementType::I32, default: 1, meaning });
        }
    }
    Ok(constants)
}

/// The constants that a size follows from, unless it needs anything else.
pub fn needed_for<'a>(size: &Size, constants: &'a [Constant]) -> Option<Vec<&'a Constant>> {
    match size {
        Size::Fixed(_) => Some(Vec::new()),
        Size::Apply(_, operands) => operands
            .iter()
            .map(|x| needed_for(x, constants))
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat()),
        _ => constants
            .iter()
            .find(|it| it.meaning == ConstantMeaning::Size(size.clone()))
            .map(|it| vec![it]),
    }
}

impl Code {
    fn specialized(&self, constant: &Constant, ty: T) -> Val {
        let m = &self.module;
        let id = m.once((Op::SpecConstant, None, &[constant.id]), || {
            let id = m.global(Op::SpecConstant, Some(m.ty(ty)), &[constant.default as u32]);
            m.name(id, &constant.name);
            m.decorate(id, Decoration::SpecId, &[constant.id]);
            id
        });
        Val { id, ty }
    }

    /// Drivers take only an unsigned size, as GLSL has it.
    pub fn specialize_workgroup(&self, constant: &Constant) {
        let m = &self.module;
        let axes = [self.specialized(constant, U32).id, m.number(1), m.number(1)];
        let size = m.global(Op::SpecConstantComposite, Some(m.ty(T::Words(3))), &axes);
        m.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
    }

    /// In 64 bits, since parts of a size may be greater than the whole.
    pub fn size(&self, size: &Size, constants: &[Constant]) -> Result<Val> {
        let long = T::Int(64);
        let (operator, operands) = match (size, needed_for(size, constants).as_deref()) {
            (Size::Fixed(value), _) => return Ok(self.constant(long, *value)),
            (Size::Apply(operator, operands), _) => (*operator, operands),
            (_, Some([constant])) => {
                return Ok(self.op(
                    Op::UConvert,
                    long,
                    &[self.specialized(constant, T::Signed(32))],
                ));
            }
            _ => return Err(cannot_write(size)),
        };
        let x: Vec<Val> =
            operands.iter().map(|x| self.size(x, constants)).collect::<Result<_>>()?;
        let [zero, one] = [0, 1].map(|number| self.constant(long, number));
        Ok(match (operator, &x[..]) {
            (Operator::Add, _) => x.into_iter().reduce(|a, b| self.add(a, b)).unwrap_or(zero),
            (Operator::Multiply, _) => x.into_iter().reduce(|a, b| self.mul(a, b)).unwrap_or(one),
            (Operator::Negate, &[a]) => self.sub(zero, a),
            (Operator::FloorDiv, &[a, by]) => {
                // Below zero, the complement rounds the other way.
                let sign = self.signed(Op::ShiftRightArithmetic, a, 63);
                self.xor(self.binary(Op::UDiv, self.xor(a, sign), by), sign)
            }
            (Operator::Min, &[a, b]) => self.whole(ScalarOp::MinSI, a, b)?,
            (Operator::Max, &[a, b]) => self.whole(ScalarOp::MaxSI, a, b)?,
            (Operator::Broadcast, &[a, b]) => {
                let most = self.whole(ScalarOp::MaxSI, a, b)?;
                self.whole(ScalarOp::MinSI, most, self.mul(a, b))?
            }
            (Operator::Exp2, &[a]) => self.shl(one, a),
            (Operator::Log2, &[a]) => self.xor(self.whole(ScalarOp::Ctlz, a, a)?, 63),
            (Operator::Extent, &[a]) => a,
            _ => return Err(cannot_write(size)),
        })
    }
}
