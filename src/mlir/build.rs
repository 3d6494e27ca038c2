//! Builds operations at an insertion point, and the attributes that they take.

use melior::Context;
use melior::dialect::{arith, scf};
use melior::ir::attribute::{
    ArrayAttribute, DenseI32ArrayAttribute, DenseI64ArrayAttribute, DictionaryAttribute,
    FlatSymbolRefAttribute, FloatAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{
    AffineExpr, AffineMap, Attribute, AttributeLike, Block, BlockLike, Identifier, Location,
    Operation, Region, RegionLike, Type, TypeLike,
};

use super::op::PARSED_TEXT;
use super::{BlockRef, Op, Ty, Value};
use crate::graph::index::{Atom, Index, Var};
use crate::graph::scalar::{Element, ElementExt, Scalar, ScalarOp};
use crate::graph::size::Size;
use crate::graph::{Origin, TensorType};

#[derive(Clone, Copy)]
pub struct Builder<'c> {
    context: &'c Context,
    block: BlockRef<'c>,
    /// New operations go before this one, or else at the block's end.
    before: Option<Op<'c>>,
    location: Location<'c>,
}

/// An operation under construction.
#[must_use]
pub struct Draft<'c> {
    builder: Builder<'c>,
    operation: OperationBuilder<'c>,
}

impl<'c> Draft<'c> {
    fn with(self, change: impl FnOnce(OperationBuilder<'c>) -> OperationBuilder<'c>) -> Self {
        Draft { operation: change(self.operation), ..self }
    }

    pub fn operands(self, values: &[Value<'c>]) -> Self {
        let values: Vec<_> = values.iter().map(|value| value.0).collect();
        self.with(|operation| operation.add_operands(&values))
    }

    /// Operands in groups, for an operation with several optional or variadic ones.
    pub fn operand_groups(self, groups: &[&[Value<'c>]]) -> Self {
        let sizes: Vec<i32> = groups.iter().map(|group| group.len() as i32).collect();
        let sizes = self.builder.i32_array(&sizes);
        self.operands(&groups.concat()).attr("operandSegmentSizes", sizes)
    }

    pub fn results(self, types: &[Type<'c>]) -> Self {
        self.with(|operation| operation.add_results(types))
    }

    pub fn attr(self, name: &str, value: Attribute<'c>) -> Self {
        let name = Identifier::new(self.builder.context, name);
        self.with(|operation| operation.add_attributes(&[(name, value)]))
    }

    /// Adds a region of one empty block, to be filled through [`Builder::inside`].
    pub fn block(self, args: &[Type<'c>]) -> Self {
        let region = self.builder.region(args);
        self.with(|operation| operation.add_regions([region]))
    }

    /// Adds a region with no block, as a declaration has.
    pub fn empty_region(self) -> Self {
        self.with(|operation| operation.add_regions([Region::new()]))
    }

    pub fn finish(self) -> Op<'c> {
        self.builder.insert(self.operation.build().expect("only type inference can fail"))
    }

    /// Finishes an operation with one result.
    pub fn value(self, ty: impl Into<Ty>) -> Value<'c> {
        let ty = self.builder.ty(ty);
        self.results(&[ty]).finish().result()
    }
}

impl<'c> Builder<'c> {
    pub fn at_end(context: &'c Context, block: BlockRef<'c>) -> Builder<'c> {
        Builder { context, block, before: None, location: Location::unknown(context) }
    }

    /// Builds just before `op`, with its location.
    pub fn before(context: &'c Context, op: Op<'c>) -> Builder<'c> {
        let block = BlockRef(op.0.block().expect("the operation is in a block"));
        Builder { context, block, before: Some(op), location: op.location() }
    }

    /// Builds just before `op`, with the same location as now.
    pub fn ahead_of(self, op: Op<'c>) -> Builder<'c> {
        Builder { location: self.location, ..Builder::before(self.context, op) }
    }

    /// Builds at the end of one of the blocks of `op`.
    pub fn inside(self, op: Op<'c>, block: usize) -> Builder<'c> {
        Builder { block: op.blocks()[block], before: None, ..self }
    }

    pub fn block(self) -> BlockRef<'c> {
        self.block
    }

    pub fn located_as(self, op: Op<'c>) -> Builder<'c> {
        Builder { location: op.location(), ..self }
    }

    /// Gives new operations a location that names the source operations they come from.
    pub fn locate(self, origins: &[Origin]) -> Builder<'c> {
        let part = |origin: &Origin| {
            let place = origin.place.as_ref().map_or(Location::unknown(self.context), |place| {
                let file = place.file.as_deref().unwrap_or(PARSED_TEXT);
                Location::new(self.context, file, place.line, place.column)
            });
            Location::name(self.context, &origin.operation, place)
        };
        let parts: Vec<Location> = origins.iter().map(part).collect();
        Builder { location: Location::fused(self.context, &parts, self.unit()), ..self }
    }

    /// melior keeps a pointer to the name, with no lifetime.
    pub fn op(self, name: &'static str) -> Draft<'c> {
        Draft { builder: self, operation: OperationBuilder::new(name, self.location) }
    }

    fn insert(self, operation: Operation<'c>) -> Op<'c> {
        Op(match self.before {
            Some(next) => self.block.0.insert_operation_before(next.0, operation),
            None => self.block.0.append_operation(operation),
        })
    }

    fn region(self, args: &[Type<'c>]) -> Region<'c> {
        let args: Vec<_> = args.iter().map(|&ty| (ty, self.location)).collect();
        let region = Region::new();
        region.append_block(Block::new(&args));
        region
    }

    pub fn ty(self, ty: impl Into<Ty>) -> Type<'c> {
        ty.into().to_type(self.context)
    }

    pub fn constant(self, value: Attribute<'c>) -> Value<'c> {
        self.insert(arith::constant(self.context, value, self.location)).result()
    }

    pub fn index(self, value: i64) -> Value<'c> {
        self.constant(self.index_attr(value))
    }

    pub fn scalar(self, value: Scalar) -> Value<'c> {
        self.constant(self.scalar_attr(value))
    }

    pub fn scalar_attr(self, value: Scalar) -> Attribute<'c> {
        let ty = self.ty(value.element);
        match value.element.is_float() {
            true => FloatAttribute::new(self.context, ty, value.as_float()).into(),
            false => IntegerAttribute::new(ty, value.as_int()).into(),
        }
    }

    pub fn apply(self, op: ScalarOp, args: &[Value<'c>], result: impl Into<Ty>) -> Value<'c> {
        let (name, predicate) = op.spelling();
        let draft = self.op(name).operands(args);
        match predicate {
            Some(predicate) => draft.attr("predicate", self.int(Element::I64, predicate)),
            None => draft,
        }
        .value(result)
    }

    /// An `scf.if` with both blocks empty.
    pub fn if_op(self, condition: Value<'c>, results: &[Type<'c>]) -> Op<'c> {
        let (then, otherwise) = (self.region(&[]), self.region(&[]));
        self.insert(scf::r#if(condition.0, results, then, otherwise, self.location))
    }

    pub fn yield_values(self, values: &[Value<'c>]) {
        self.op("scf.yield").operands(values).finish();
    }

    pub fn int(self, element: Element, value: i64) -> Attribute<'c> {
        IntegerAttribute::new(self.ty(element), value).into()
    }

    pub fn index_attr(self, value: i64) -> Attribute<'c> {
        IntegerAttribute::new(self.ty(Ty::Index), value).into()
    }

    pub fn unit(self) -> Attribute<'c> {
        Attribute::unit(self.context)
    }

    pub fn string(self, text: &str) -> Attribute<'c> {
        StringAttribute::new(self.context, text).into()
    }

    pub fn symbol(self, name: &str) -> Attribute<'c> {
        FlatSymbolRefAttribute::new(self.context, name).into()
    }

    /// `@outer::@inner`.
    pub fn nested_symbol(self, outer: &str, inner: &str) -> Attribute<'c> {
        let (outer, inner) = (melior::StringRef::new(outer), self.symbol(inner).to_raw());
        // SAFETY: one nested reference is passed, and MLIR copies the name.
        unsafe {
            let context = self.context.to_raw();
            Attribute::from_raw(mlir_sys::mlirSymbolRefAttrGet(context, outer.to_raw(), 1, &inner))
        }
    }

    /// A case of a dialect's enumeration, which the C API can only parse.
    pub fn keyword(self, spelling: &str) -> Attribute<'c> {
        Attribute::parse(self.context, spelling).expect("the spelling is MLIR's")
    }

    pub fn no_signed_wrap(self) -> Attribute<'c> {
        self.keyword("#arith.overflow<nsw>")
    }

    /// Says that a global's value is kept outside the IR. The C API can only parse this.
    pub fn extern_value(self, ty: &TensorType) -> Attribute<'c> {
        Attribute::parse(self.context, &format!("#ml_program.extern : {}", self.ty(ty)))
            .expect("ml_program is loaded")
    }

    pub fn list(self, items: &[Attribute<'c>]) -> Attribute<'c> {
        ArrayAttribute::new(self.context, items).into()
    }

    pub fn dictionary(self, fields: &[(&str, Attribute<'c>)]) -> Attribute<'c> {
        let named =
            fields.iter().map(|(name, value)| (Identifier::new(self.context, name), *value));
        DictionaryAttribute::new(self.context, &named.collect::<Vec<_>>()).into()
    }

    pub fn i32_array(self, values: &[i32]) -> Attribute<'c> {
        DenseI32ArrayAttribute::new(self.context, values).into()
    }

    pub fn i64_array(self, values: &[i64]) -> Attribute<'c> {
        DenseI64ArrayAttribute::new(self.context, values).into()
    }

    pub fn type_attr(self, ty: Type<'c>) -> Attribute<'c> {
        TypeAttribute::new(ty).into()
    }

    pub fn function_type(self, inputs: &[Type<'c>], results: &[Type<'c>]) -> Attribute<'c> {
        self.type_attr(FunctionType::new(self.context, inputs, results).into())
    }

    /// A dense constant from a tensor's bytes.
    pub fn dense(self, ty: &TensorType, data: &[u8]) -> Attribute<'c> {
        self.dense_of(self.ty(ty), ty, data)
    }

    /// The same for MLIR's type `shaped`, which `ty` describes.
    pub fn dense_of(self, shaped: Type<'c>, ty: &TensorType, data: &[u8]) -> Attribute<'c> {
        assert_eq!(data.len() as i64, ty.bytes().fixed());
        let packed: Vec<u8>;
        let data = if ty.element == Element::I48 {
            packed = data.chunks(8).flat_map(|bytes| &bytes[..6]).copied().collect();
            &packed
        } else {
            data
        };
        let shaped = shaped.to_raw();
        let truths = || data.iter().map(|&byte| i32::from(byte)).collect::<Vec<i32>>();
        // SAFETY: the buffer has the type's size, as asserted, and MLIR copies it.
        unsafe {
            Attribute::from_raw(match ty.element {
                Element::I1 => mlir_sys::mlirDenseElementsAttrBoolGet(
                    shaped,
                    data.len() as isize,
                    truths().as_ptr(),
                ),
                _ => mlir_sys::mlirDenseElementsAttrRawBufferGet(
                    shaped,
                    data.len(),
                    data.as_ptr().cast(),
                ),
            })
        }
    }

    /// A dense constant of a tensor or vector type with every element `value`.
    pub fn splat(self, ty: Ty, value: Scalar) -> Attribute<'c> {
        let element = match &ty {
            Ty::Tensor(tensor) => tensor.element,
            _ => value.element,
        };
        let float = match element.minifloat() {
            Some(format) => Some(format.decode(value.as_int() as u8).into()),
            None => value.element.is_float().then(|| value.as_float()),
        };
        let value: Attribute = match float {
            Some(float) => FloatAttribute::new(self.context, self.ty(element), float).into(),
            None => IntegerAttribute::new(self.ty(element), value.as_int()).into(),
        };
        // SAFETY: the type is shaped, and the value is of its element type.
        unsafe {
            let shaped = self.ty(ty).to_raw();
            Attribute::from_raw(mlir_sys::mlirDenseElementsAttrSplatGet(shaped, value.to_raw()))
        }
    }

    /// The affine map from `dims`, in order, to `results`, which must be affine.
    pub fn affine_map(self, dims: &[Var], results: &[Index]) -> Attribute<'c> {
        let results: Vec<AffineExpr> =
            results.iter().map(|index| self.affine(dims, index)).collect();
        let map = AffineMap::new(self.context, dims.len(), 0, &results);
        // SAFETY: the map is live.
        unsafe { Attribute::from_raw(mlir_sys::mlirAffineMapAttrGet(map.to_raw())) }
    }

    fn affine(self, dims: &[Var], index: &Index) -> AffineExpr<'c> {
        let number = |value: Size| AffineExpr::constant(self.context, value.fixed());
        let term = |(atom, scale): &(Atom, Size)| {
            (match atom {
                Atom::Var(var, _) => {
                    let dim = dims.iter().position(|dim| dim == var).expect("a listed variable");
                    AffineExpr::dim(self.context, dim)
                }
                Atom::Quotient(of, by) => AffineExpr::floor_div(self.affine(dims, of), number(*by)),
                Atom::Remainder(of, by) => AffineExpr::modulo(self.affine(dims, of), number(*by)),
            }) * number(*scale)
        };
        index.terms().iter().map(term).fold(number(0.into()), |sum, part| sum + part)
            + number(index.offset())
    }
}
