//! Copyable handles for walking the IR.

use std::hash::{Hash, Hasher};
use std::iter::successors;

use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut, OperationResult};
use melior::ir::{
    Attribute, BlockLike, Identifier, Location, Module, Operation, OperationRef, RegionLike, Type,
    ValueLike,
};

use super::Attr;
use super::cast;
use crate::error::{Error, Place, Result};
use crate::graph::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value<'c>(pub(super) melior::ir::Value<'c, 'c>);

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_raw().ptr.hash(state);
    }
}

impl<'c> Value<'c> {
    pub fn ty(self) -> Type<'c> {
        self.0.r#type()
    }

    pub fn defining_op(self) -> Option<Op<'c>> {
        let result: OperationResult = cast(self.0, ValueLike::is_operation_result)?;
        // SAFETY: the owner of a live result is a live operation.
        Some(unsafe { Op::from_raw(result.owner().to_raw()) })
    }

    /// Its users must accept the new type.
    pub fn set_type(self, ty: Type<'c>) {
        // SAFETY: the value is live, and the type is of its context.
        unsafe { mlir_sys::mlirValueSetType(self.0.to_raw(), melior::ir::TypeLike::to_raw(&ty)) }
    }

    pub fn replace_with(self, other: Value<'c>) {
        // SAFETY: both values are live, and of one context.
        unsafe { mlir_sys::mlirValueReplaceAllUsesOfWith(self.0.to_raw(), other.0.to_raw()) }
    }
}

#[derive(Clone, Copy)]
pub struct BlockRef<'c>(pub(super) melior::ir::BlockRef<'c, 'c>);

impl<'c> BlockRef<'c> {
    pub fn ops(self) -> Vec<Op<'c>> {
        successors(self.0.first_operation(), |op| op.next_in_block()).map(Op).collect()
    }

    pub fn args(self) -> Vec<Value<'c>> {
        let args = (0..self.0.argument_count()).filter_map(|i| self.0.argument(i).ok());
        args.map(|arg| Value(arg.into())).collect()
    }

    pub fn add_arg(self, ty: Type<'c>) -> Value<'c> {
        self.insert_arg(self.0.argument_count(), ty)
    }

    pub fn insert_arg(self, position: usize, ty: Type<'c>) -> Value<'c> {
        assert!(position <= self.0.argument_count());
        // SAFETY: a type's context outlives `'c`.
        let context = unsafe { melior::ir::TypeLike::context(&ty).to_ref() };
        let (block, place) = (self.0.to_raw(), Location::unknown(context).to_raw());
        // SAFETY: the position is in range, and the block owns the new value.
        Value(unsafe {
            let raw = mlir_sys::mlirBlockInsertArgument(
                block,
                position as isize,
                melior::ir::TypeLike::to_raw(&ty),
                place,
            );
            melior::ir::Value::from_raw(raw)
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Op<'c>(pub(super) OperationRef<'c, 'c>);

impl<'c> Op<'c> {
    /// The operation must stay alive while the handle is used.
    pub(super) unsafe fn from_raw(raw: mlir_sys::MlirOperation) -> Op<'c> {
        // SAFETY: the caller's promise.
        Op(unsafe { OperationRef::from_raw(raw) })
    }

    pub fn of(module: &Module<'c>) -> Op<'c> {
        // SAFETY: the module is alive; see the note on handles at the top of this layer.
        unsafe { Op::from_raw(module.as_operation().to_raw()) }
    }

    pub fn name(self) -> String {
        self.0.name().as_string_ref().as_str().unwrap_or_default().to_owned()
    }

    pub fn is(self, name: &str) -> bool {
        self.0.name().as_string_ref().as_str() == Ok(name)
    }

    pub fn operands(self) -> Vec<Value<'c>> {
        self.0.operands().map(Value).collect()
    }

    /// One that the operation is known to have.
    pub fn operand(self, position: usize) -> Value<'c> {
        Value(self.0.operand(position).expect("the operation has this operand"))
    }

    pub fn results(self) -> Vec<Value<'c>> {
        self.0.results().map(|result| Value(result.into())).collect()
    }

    /// The first result, of an operation that is known to have one.
    pub fn result(self) -> Value<'c> {
        self.results()[0]
    }

    /// The blocks of all regions.
    pub fn blocks(self) -> Vec<BlockRef<'c>> {
        let regions = self.0.regions();
        let blocks = regions.flat_map(|r| successors(r.first_block(), |b| b.next_in_region()));
        blocks.map(BlockRef).collect()
    }

    pub fn parent(self) -> Option<Op<'c>> {
        // SAFETY: the owner of a live operation is live.
        self.0.parent_operation().map(|parent| unsafe { Op::from_raw(parent.to_raw()) })
    }

    /// The operations directly inside.
    pub fn children(self) -> Vec<Op<'c>> {
        self.blocks().into_iter().flat_map(BlockRef::ops).collect()
    }

    /// All operations inside, in the order they are printed.
    pub fn descendants(self) -> Vec<Op<'c>> {
        let mut found = Vec::new();
        let mut pending: Vec<Op> = self.children().into_iter().rev().collect();
        while let Some(op) = pending.pop() {
            found.push(op);
            pending.extend(op.children().into_iter().rev());
        }
        found
    }

    pub fn children_named(self, name: &str) -> Vec<Op<'c>> {
        self.children().into_iter().filter(|op| op.is(name)).collect()
    }

    pub fn attr(self, name: &str) -> Option<Attr<'c>> {
        self.0.attribute(name).ok().map(Attr)
    }

    /// The names of the attributes that its definition does not have.
    pub fn foreign_attrs(self) -> Vec<String> {
        let raw = self.0.to_raw();
        // SAFETY: the operation is live, and each position is below the count.
        let name = |position| unsafe {
            Identifier::from_raw(mlir_sys::mlirOperationGetDiscardableAttribute(raw, position).name)
        };
        // SAFETY: the operation is live.
        let count = unsafe { mlir_sys::mlirOperationGetNumDiscardableAttributes(raw) };
        (0..count).filter_map(|at| Some(name(at).as_string_ref().as_str().ok()?.into())).collect()
    }

    /// Reads an attribute that the operation must have.
    pub fn get<T>(self, name: &str, read: impl FnOnce(Attr<'c>) -> Option<T>) -> Result<T> {
        self.attr(name).and_then(read).ok_or_else(|| {
            let message = format!("'{}' has no usable '{name}' attribute", self.name());
            Error::invalid(message).or_at(self.place())
        })
    }

    /// The indexing maps of one of linalg's structured operations.
    pub fn indexing_maps(self) -> Option<Vec<Attr<'c>>> {
        // SAFETY: the operation is live. One of another kind gives null.
        let maps = unsafe {
            Attribute::from_option_raw(mlir_sys::mlirLinalgGetIndexingMapsAttribute(
                self.0.to_raw(),
            ))
        };
        Attr(maps?).list()
    }

    pub fn set_attr(self, name: &str, value: impl Into<Attribute<'c>>) {
        // SAFETY: the operation is live, and nothing else runs on this context meanwhile.
        unsafe { OperationRefMut::from_raw(self.0.to_raw()) }.set_attribute(name, value.into());
    }

    pub fn remove_attr(self, name: &str) {
        // SAFETY: as for `set_attr`. An attribute that is not there is no fault.
        let _ = unsafe { OperationRefMut::from_raw(self.0.to_raw()) }.remove_attribute(name);
    }

    pub fn symbol(self) -> String {
        self.attr("sym_name").and_then(Attr::string).unwrap_or_default()
    }

    pub fn is_public(self) -> bool {
        self.attr("sym_visibility").and_then(Attr::string).is_none_or(|given| given == "public")
    }

    pub fn location(self) -> Location<'c> {
        self.0.location()
    }

    pub fn set_location(self, location: Location<'c>) {
        // SAFETY: as for `set_attr`.
        unsafe { OperationRefMut::from_raw(self.0.to_raw()) }.set_location(location);
    }

    /// Itself, or the named call that it was inlined from.
    pub fn origin(self) -> Origin {
        let name = |call: Location| call.name_value().as_string_ref().as_str().ok().map(Into::into);
        let inlined = Some(self.location()).filter(Location::is_call_site);
        let operation = inlined.and_then(named_call).and_then(name);
        Origin { place: self.place(), operation: operation.unwrap_or_else(|| self.name().into()) }
    }

    pub fn place(self) -> Option<Place> {
        place(self.location())
    }

    /// The source operations that its location names, as `Builder::locate` records them.
    pub fn origins(self) -> Vec<Origin> {
        let parts = parts(self.location()).into_iter().filter(Location::is_name);
        let origin = |part: Location| Origin {
            place: place(part),
            operation: part.name_value().as_string_ref().as_str().unwrap_or_default().into(),
        };
        parts.map(origin).collect()
    }

    /// Deletes the operation, whose results must have no uses left.
    pub fn erase(self) {
        // SAFETY: the operation is live, and owned by its block alone.
        unsafe { mlir_sys::mlirOperationDestroy(self.0.to_raw()) }
    }

    /// Deletes operations whose results only they themselves use, in any order.
    pub fn erase_together(ops: Vec<Op<'c>>) {
        let Some(first) = ops.first() else { return };
        // A module cuts all uses within it before it deletes anything.
        let bin = Module::new(first.location());
        for op in ops {
            // SAFETY: the operation is live, and passes from its block to that of `bin`.
            unsafe {
                mlir_sys::mlirOperationRemoveFromParent(op.0.to_raw());
                mlir_sys::mlirBlockAppendOwnedOperation(bin.body().to_raw(), op.0.to_raw());
            }
        }
    }

    pub fn move_before(self, other: Op<'c>) {
        // SAFETY: both are live, and each is in a block.
        unsafe { mlir_sys::mlirOperationMoveBefore(self.0.to_raw(), other.0.to_raw()) }
    }

    /// Appends a copy to `block`.
    pub fn copy_to(self, block: BlockRef<'c>) {
        block.0.append_operation(Operation::clone(&self.0));
    }
}

fn parts(location: Location) -> Vec<Location> {
    if !location.is_fused() {
        return vec![location];
    }
    let mut parts = vec![location.to_raw(); location.fused_num_locations()];
    // SAFETY: `parts` has room for every part, and locations live as long as their context.
    unsafe {
        mlir_sys::mlirLocationFusedGetLocations(location.to_raw(), parts.as_mut_ptr());
        parts.into_iter().map(|raw| Location::from_raw(raw)).collect()
    }
}

/// The innermost of the calls that an operation was inlined from, among those that have a name.
fn named_call(location: Location) -> Option<Location> {
    if location.is_name() {
        return Some(location);
    }
    let site = Some(location).filter(Location::is_call_site)?;
    named_call(site.call_site_callee()).or_else(|| named_call(site.call_site_caller()))
}

/// What MLIR's parser calls the text that it is given.
pub(super) const PARSED_TEXT: &str = "-";

pub(super) fn place(location: Location) -> Option<Place> {
    if location.is_file_line_col_range() {
        let name = location.file_line_col_range_filename();
        let name = name.as_string_ref();
        Some(Place {
            file: name.as_str().ok().filter(|name| *name != PARSED_TEXT).map(Into::into),
            line: location.file_line_col_range_start_line(),
            column: location.file_line_col_range_start_column(),
        })
    } else if location.is_name() {
        place(location.name_child_location())
    } else if location.is_call_site() {
        place(named_call(location).unwrap_or_else(|| location.call_site_callee()))
    } else if location.is_fused() {
        parts(location).into_iter().find_map(place)
    } else {
        None
    }
}
