//! What has a name beside `main`: variables, functions and further entries.

use std::marker::PhantomData;
use std::panic::Location;

use melior::dialect::func;
use melior::dialect::ods::tosa::{VariableReadOperationBuilder, VariableWriteOperationBuilder};
use melior::ir::attribute::FlatSymbolRefAttribute;

use super::graph::{Definition, Kind, Region, Symbol};
use super::types::{Shaped, listed};
use super::{Builder, Value, Values};
use crate::Error;
use crate::runtime::{ElementType, Tensor};

/// A tensor that keeps its contents from one call of a loaded program to the next.
#[derive(Clone, Debug)]
pub struct Variable {
    name: Name,
    ty: Shaped,
}

/// A private function, whose calls give `R`.
#[derive(Clone, Debug)]
pub struct Function<R> {
    name: Name,
    arguments: Vec<Shaped>,
    results: Vec<Shaped>,
    gives: PhantomData<R>,
}

#[derive(Clone, Debug)]
struct Name {
    text: String,
    /// The number of the `main` that it stands beside.
    main: u64,
}

/// # Variables and functions
///
/// A name is made of ASCII letters, digits and `_`, and is used once in a program.
impl Builder {
    /// Declares a variable, which is `initial` when the program is loaded.
    #[track_caller]
    pub fn variable(&self, name: &str, initial: &Tensor) -> Result<Variable, Error> {
        let ty = Shaped::of(initial)?;
        Ok(Variable { name: self.declare(name, Definition::Variable(initial.clone()))?, ty })
    }

    /// What the variable holds at this point.
    #[track_caller]
    pub fn variable_read(&self, variable: &Variable) -> Result<Value, Error> {
        let name = self.own(&variable.name)?;
        Ok(self.operation(&[], variable.ty.clone(), move |site| {
            let op = VariableReadOperationBuilder::new(site.context, site.location);
            op.output_1(site.result())._name(site.name(&name)).build().into()
        }))
    }

    /// Replaces what the variable holds by `x`, which has its type.
    #[track_caller]
    pub fn variable_write(&self, variable: &Variable, x: Value) -> Result<(), Error> {
        let (name, ty) = (self.own(&variable.name)?, self.type_of(x)?);
        ensure!(ty == variable.ty, "variable '{name}' holds {}, not {ty}", variable.ty);
        let kind = Kind::plain(move |site| {
            let op = VariableWriteOperationBuilder::new(site.context, site.location);
            op._name(site.name(&name)).input_1(site.operands[0]).build().into()
        });
        self.record(kind, &[x], Vec::<Shaped>::new());
        Ok(())
    }

    /// Defines a function with arguments of the given element types and shapes.
    ///
    /// `body` is called once. It may use variables and earlier functions, but no outer value.
    #[track_caller]
    pub fn function<R: Values>(
        &self,
        name: &str,
        arguments: &[(ElementType, &[u64])],
        body: impl FnOnce(&Self, &[Value]) -> Result<R, Error>,
    ) -> Result<Function<R>, Error> {
        let types = declared(arguments)?;
        let values = self.graph.borrow_mut().open_region(&types, true);
        let (region, results) = self.close(body(self, &values).map(|given| given.list()))?;
        let name = self.declare(name, Definition::Function(region))?;
        Ok(Function { name, arguments: types, results, gives: PhantomData })
    }

    /// Defines an entry function, as [`function`](Self::function) does a private one. All entries are
    /// compiled into one bundle, where they share constants and variables.
    ///
    /// [`finish`](Self::finish) makes `main` the first entry, and
    /// [`finish_entries`](Self::finish_entries) leaves it out.
    #[track_caller]
    pub fn entry<R: Values>(
        &self,
        name: &str,
        arguments: &[(ElementType, &[u64])],
        body: impl FnOnce(&Self, &[Value]) -> Result<R, Error>,
    ) -> Result<(), Error> {
        let types = declared(arguments)?;
        let values = self.graph.borrow_mut().open_region(&types, true);
        let (region, _) = self.close(body(self, &values).map(|given| given.list()))?;
        self.declare(name, Definition::Entry(region)).map(drop)
    }

    /// Calls a function with values of exactly its arguments' types.
    #[track_caller]
    pub fn call<R: Values>(&self, function: &Function<R>, arguments: &[Value]) -> Result<R, Error> {
        let (name, given) = (self.own(&function.name)?, self.types_of(arguments)?);
        let wanted = &function.arguments;
        ensure!(given == *wanted, "'{name}' takes ({}), not ({})", listed(wanted), listed(&given));
        let kind = Kind::plain(move |site| {
            let callee = FlatSymbolRefAttribute::new(site.context, &name);
            func::call(site.context, callee, site.operands, site.results, site.location)
        });
        Ok(R::from_list(self.record(kind, arguments, function.results.clone())))
    }

    /// A function for an operation's own use. No caller can give a name with a dot.
    #[track_caller]
    pub(super) fn declare_unnamed(&self, stem: &str, body: Region) -> String {
        let symbols = &mut self.graph.borrow_mut().symbols;
        let (name, definition) = (format!("{stem}.{}", symbols.len()), Definition::Function(body));
        symbols.push(Symbol { name: name.clone(), definition, caller: Location::caller() });
        name
    }

    #[track_caller]
    fn declare(&self, name: &str, definition: Definition) -> Result<Name, Error> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_plain && !name.is_empty(), "{name:?} is not made of letters, digits and _");
        let mut graph = self.graph.borrow_mut();
        let is_taken = name == "main" || graph.symbols.iter().any(|symbol| symbol.name == name);
        ensure!(!is_taken, "the name '{name}' is taken");
        graph.symbols.push(Symbol { name: name.into(), definition, caller: Location::caller() });
        Ok(Name { text: name.into(), main: graph.main.number })
    }

    #[track_caller]
    fn own(&self, name: &Name) -> Result<String, Error> {
        let is_ours = name.main == self.graph.borrow().main.number;
        ensure!(is_ours, "'{}' belongs to another builder", name.text);
        Ok(name.text.clone())
    }
}

#[track_caller]
fn declared(arguments: &[(ElementType, &[u64])]) -> Result<Vec<Shaped>, Error> {
    // A closure would hide the caller's location.
    let mut types = Vec::new();
    for &(element, shape) in arguments {
        types.push(Shaped::declared(element, shape)?);
    }
    Ok(types)
}
