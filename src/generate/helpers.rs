//! The kernel layer: calls of the helper functions that source has for an instruction.

use super::kernel::Kernel;
use crate::mlir::{Attr, Ty, Value};

/// On a call and on its declaration, the helper's name with its template arguments.
pub const HELPER: &str = "tosac.helper";

/// Marks a value that is the same in all threads of a subgroup.
pub const UNIFORM: &str = "tosac.uniform";

impl<'c> Kernel<'_, 'c> {
    /// An `index` among the operands is added to the pointer before it.
    pub(super) fn call(
        &self,
        name: &str,
        operands: &[Value<'c>],
        result: Option<Ty>,
    ) -> Vec<Value<'c>> {
        let (b, module) = (self.b, self.function.parent().expect("a kernel is in a module"));
        let inputs: Vec<_> = operands.iter().map(|it| it.ty()).collect();
        let results = Vec::from_iter(result.map(|ty| b.ty(ty)));
        let (ty, declared) =
            (b.function_type(&inputs, &results), module.children_named("func.func"));
        let known = declared.iter().find(|op| {
            op.attr(HELPER).and_then(Attr::string).as_deref() == Some(name)
                && op.attr("function_type").is_some_and(|own| own.0 == ty)
        });
        let declaration = known.copied().unwrap_or_else(|| {
            (b.ahead_of(self.function).op("func.func").empty_region())
                .attr("sym_name", b.string(&format!("{name}.{}", declared.len())))
                .attr("sym_visibility", b.string("private"))
                .attr("function_type", ty)
                .attr(HELPER, b.string(name))
                .finish()
        });
        let call = b.op("func.call").operands(operands).results(&results);
        call.attr("callee", b.symbol(&declaration.symbol()))
            .attr(HELPER, b.string(name))
            .finish()
            .results()
    }

    pub(super) fn call_for(
        &self,
        name: &str,
        operands: &[Value<'c>],
        result: impl Into<Ty>,
    ) -> Value<'c> {
        self.call(name, operands, Some(result.into()))[0]
    }

    /// Keeps AMD's compiler from moving loads down to their uses, which saves registers and hides no latency.
    pub fn keep_order(&self) {
        if self.machine.sinks_loads {
            self.call("keep_order", &[], None);
        }
    }

    pub fn mark_as_uniform(&self, value: Value<'c>) -> Value<'c> {
        if let Some(op) = value.defining_op().filter(|_| self.machine.keeps_loops) {
            op.set_attr(UNIFORM, self.b.unit());
        }
        value
    }
}
