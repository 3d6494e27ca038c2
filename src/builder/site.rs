//! What melior's generated builders are fed with: operands, types and attributes.

use melior::Context;
use melior::dialect::ods::tosa::ConstShapeOperationBuilder;
use melior::ir::attribute::{
    BoolAttribute, DenseElementsAttribute, DenseI64ArrayAttribute, IntegerAttribute,
    StringAttribute, TypeAttribute,
};
use melior::ir::operation::OperationBuilder;
use melior::ir::r#type::{IntegerType, RankedTensorType};
use melior::ir::{
    self, Attribute, Block, BlockLike, Identifier, Location, Operation, Region, Type,
};

use super::graph::Info;
use super::{DYNAMIC, NanMode};
use crate::runtime::{ElementType, Tensor};

/// The place where an operation is being made.
pub(super) struct Site<'c, 'a> {
    pub context: &'c Context,
    pub location: Location<'c>,
    pub operands: &'a [ir::Value<'c, 'a>],
    pub results: &'a [Type<'c>],
    pub block: &'a Block<'c>,
}

impl<'c, 'a> Site<'c, 'a> {
    pub fn result(&self) -> Type<'c> {
        self.results[0]
    }

    pub fn axis(&self, axis: usize) -> IntegerAttribute<'c> {
        IntegerAttribute::new(IntegerType::new(self.context, 32).into(), axis as i64)
    }

    pub fn flag(&self, value: bool) -> Attribute<'c> {
        BoolAttribute::new(self.context, value).into()
    }

    pub fn array(&self, values: &[i64]) -> Attribute<'c> {
        DenseI64ArrayAttribute::new(self.context, values).into()
    }

    pub fn name(&self, name: &str) -> StringAttribute<'c> {
        StringAttribute::new(self.context, name)
    }

    /// TOSA has none wider than f32 to name. The compiler sums f64 in f64 all the same.
    pub fn accumulator(&self, element: ElementType) -> TypeAttribute<'c> {
        let element = if element == ElementType::F64 { ElementType::F32 } else { element };
        TypeAttribute::new(element_type(self.context, element))
    }

    /// A case of one of TOSA's enumerations, for which MLIR's C API has no constructor.
    pub fn case(&self, enumeration: &str, case: &str) -> Attribute<'c> {
        Attribute::parse(self.context, &format!("#tosa.{enumeration}<{case}>"))
            .expect("the TOSA dialect has this case")
    }

    pub fn nan_mode(&self, mode: NanMode) -> Attribute<'c> {
        let case = match mode {
            NanMode::Propagate => "PROPAGATE",
            NanMode::Ignore => "IGNORE",
        };
        self.case("nan_mode", case)
    }

    pub fn const_shape(&self, values: &[i64]) -> Operation<'c> {
        ConstShapeOperationBuilder::new(self.context, self.location)
            .output(shape_type(self.context, values.len()))
            .values(indices(self.context, values))
            .build()
            .into()
    }

    pub fn ty(&self, text: &str) -> Type<'c> {
        Type::parse(self.context, text).expect("it is one of MLIR's types")
    }

    pub fn integer(&self, ty: &str, value: usize) -> Attribute<'c> {
        IntegerAttribute::new(self.ty(ty), value as i64).into()
    }

    /// An operation of another dialect than TOSA.
    pub fn build(
        &self,
        name: &str,
        operands: &[ir::Value<'c, '_>],
        results: &[Type<'c>],
        attributes: &[(&str, Attribute<'c>)],
        region: Option<Region<'c>>,
    ) -> Operation<'c> {
        let named =
            |&(name, value): &(&str, Attribute<'c>)| (Identifier::new(self.context, name), value);
        let op =
            OperationBuilder::new(name, self.location).add_operands(operands).add_results(results);
        let op = op.add_attributes(&attributes.iter().map(named).collect::<Vec<_>>());
        op.add_regions_vec(Vec::from_iter(region)).build().expect("no type is to be inferred")
    }

    /// Puts such an operation before this one, and gives its result.
    pub fn value(
        &self,
        name: &str,
        operands: &[ir::Value<'c, '_>],
        result: Type<'c>,
        attributes: &[(&str, Attribute<'c>)],
    ) -> ir::Value<'c, 'a> {
        self.before(self.build(name, operands, &[result], attributes, None))
    }

    /// A tensor's size, as an `index`.
    pub fn dimension(&self, x: ir::Value<'c, '_>, axis: usize) -> ir::Value<'c, 'a> {
        let (index, number) = (self.ty("index"), self.integer("index", axis));
        let axis = self.value("arith.constant", &[], index, &[("value", number)]);
        self.value("tensor.dim", &[x, axis], index, &[])
    }

    /// Puts another operation before this one, and gives its result.
    pub fn before(&self, operation: Operation<'c>) -> ir::Value<'c, 'a> {
        self.block.append_operation(operation).result(0).expect("it has a result").into()
    }
}

pub(super) fn indices<'c>(context: &'c Context, values: &[i64]) -> Attribute<'c> {
    let ty = RankedTensorType::new(&[values.len() as u64], Type::index(context), None);
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
    DenseElementsAttribute::raw_buffer(ty.into(), &bytes).into()
}

/// The tensor's contents as an attribute.
pub(super) fn dense<'c>(context: &'c Context, tensor: &Tensor) -> Attribute<'c> {
    let ty = tensor_type(context, tensor.element(), tensor.shape());
    let attribute = match tensor.element() {
        // MLIR packs booleans eight to a byte, and gives an i48 six bytes.
        ElementType::I1 => {
            let values: Vec<i32> = tensor.bytes().iter().copied().map(i32::from).collect();
            DenseElementsAttribute::bool_values(ty, &values)
        }
        ElementType::I48 => {
            let bytes: Vec<u8> = tensor.bytes().chunks(8).flat_map(|n| &n[..6]).copied().collect();
            DenseElementsAttribute::raw_buffer(ty, &bytes)
        }
        _ => DenseElementsAttribute::raw_buffer(ty, tensor.bytes()),
    };
    attribute.into()
}

pub(super) fn value_type<'c>(context: &'c Context, info: &Info) -> Type<'c> {
    match info {
        Info::Tensor(ty, _) => tensor_type(context, ty.element, &ty.dimensions()),
        Info::Shape(sizes) => shape_type(context, sizes.len()),
    }
}

pub(super) fn element_type(context: &Context, element: ElementType) -> Type<'_> {
    Type::parse(context, &element.to_string()).expect("elements have MLIR's names")
}

pub(super) fn tensor_type<'c>(
    context: &'c Context,
    element: ElementType,
    shape: &[u64],
) -> Type<'c> {
    const MLIR_DYNAMIC: u64 = i64::MIN as u64;
    let shape: Vec<_> =
        shape.iter().map(|&n| if n == DYNAMIC { MLIR_DYNAMIC } else { n }).collect();
    RankedTensorType::new(&shape, element_type(context, element), None).into()
}

/// MLIR's C API has no constructor for this type.
fn shape_type(context: &Context, length: usize) -> Type<'_> {
    Type::parse(context, &format!("!tosa.shape<{length}>")).expect("the TOSA dialect is loaded")
}
