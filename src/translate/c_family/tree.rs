//! A kernel as a typed tree, the same for every language of the C family. An operator's operands
//! have its own type, so C's promotions never decide anything.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    Int { bits: u32, signed: bool },
    F16,
    Bf16,
    F32,
    F64,
}

pub const INT: Scalar = Scalar::Int { bits: 32, signed: true };
pub const UINT: Scalar = Scalar::Int { bits: 32, signed: false };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    /// Read-only, and the same for all threads.
    Parameters,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// A scalar, or a vector of so many.
    Value(Scalar, u32),
    Pointer {
        to: Box<Type>,
        space: Space,
        writable: bool,
    },
    Array(Box<Type>, usize),
    Struct(String),
    Void,
}

/// Where a value is the same, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Qualifier {
    Constant,
    /// In all threads of a workgroup.
    Uniform,
    Varying,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub ty: Type,
    pub qualifier: Qualifier,
    pub kind: Kind,
    pub operands: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// An argument, or a word of the language.
    Name(String),
    Variable(Variable),
    /// A field of the parameter block.
    Parameter(String),
    /// This number plus its operands, which are multiples of unrolled loops' counters.
    Int(i64),
    Float(f64),
    Prefix(&'static str),
    Infix(&'static str),
    Select,
    /// Converts a value, or points at the same place as another type.
    Cast,
    /// A function as CUDA or our helpers spell it.
    Call(&'static str),
    /// One that takes the type of its result as a template argument.
    Typed(&'static str),
    /// One that a generator has named, with any template arguments.
    Helper(String),
    /// A vector's lane, or what a pointer and an index point at.
    Item,
    /// A vector of the operands; zeros if there are none.
    Vector,
}

/// A place in [`Kernel::hints`]. The printer gives it its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub usize);

#[derive(Clone, Debug)]
pub enum Statement {
    /// With no value, the variable is assigned later.
    Declare {
        variable: Variable,
        ty: Type,
        mutable: bool,
        value: Option<Expr>,
    },
    Assign(Expr, Expr),
    Do(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    /// Counts to below the end.
    For {
        counter: Variable,
        end: Expr,
        /// The start and the step, unless they are 0 and 1.
        stride: Vec<Expr>,
        body: Vec<Statement>,
        unrolled: bool,
    },
    Comment(String),
}

pub struct Argument {
    pub name: String,
    pub ty: Type,
    /// For people.
    pub meaning: String,
}

pub struct Kernel {
    pub tensor_maps: Vec<String>,
    /// The second of its launch bounds.
    pub occupancy: Option<i64>,
    pub buffers: Vec<Argument>,
    /// The fields of the parameter block.
    pub parameters: Vec<Argument>,
    pub body: Vec<Statement>,
    /// What each variable would like to be called.
    pub hints: Vec<String>,
}

impl Variable {
    pub fn new(hints: &mut Vec<String>, hint: &str) -> Variable {
        hints.push(hint.into());
        Variable(hints.len() - 1)
    }

    pub fn of(self, ty: impl Into<Type>) -> Expr {
        Expr { qualifier: Qualifier::Varying, ..Expr::new(ty, Kind::Variable(self), Vec::new()) }
    }
}

impl Scalar {
    /// The same integer type with or without a sign. Any other type stays.
    pub fn signed(self, signed: bool) -> Scalar {
        if let Scalar::Int { bits, .. } = self { Scalar::Int { bits, signed } } else { self }
    }

    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int { bits, .. } => bits,
            Scalar::F16 | Scalar::Bf16 => 16,
            Scalar::F32 => 32,
            Scalar::F64 => 64,
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::Value(scalar, 1)
    }
}

impl Type {
    pub fn scalar(&self) -> Scalar {
        match self {
            Type::Value(scalar, _) => *scalar,
            Type::Pointer { to, .. } | Type::Array(to, _) => to.scalar(),
            Type::Struct(_) | Type::Void => Scalar::Bool,
        }
    }

    /// The same kind of pointer, to another type.
    pub fn pointing_to(&self, to: Type) -> Type {
        match self {
            Type::Pointer { space, writable, .. } => {
                Type::Pointer { to: to.into(), space: *space, writable: *writable }
            }
            _ => to,
        }
    }
}

impl Expr {
    pub fn new(ty: impl Into<Type>, kind: Kind, operands: Vec<Expr>) -> Expr {
        let qualifier = operands.iter().map(|operand| operand.qualifier).max();
        Expr { ty: ty.into(), qualifier: qualifier.unwrap_or(Qualifier::Constant), kind, operands }
    }

    pub fn name(name: &str, ty: impl Into<Type>, qualifier: Qualifier) -> Expr {
        Expr { qualifier, ..Expr::new(ty, Kind::Name(name.into()), Vec::new()) }
    }

    /// `value`, wrapped to an integer type or `bool`.
    pub fn int(scalar: Scalar, value: i64) -> Expr {
        let spare = 64 - scalar.bits();
        let wrapped = match scalar {
            Scalar::Int { signed: true, .. } => value << spare >> spare,
            _ => ((value as u64) << spare >> spare) as i64,
        };
        Expr::new(scalar, Kind::Int(wrapped), Vec::new())
    }

    pub fn call(name: &'static str, ty: impl Into<Type>, operands: Vec<Expr>) -> Expr {
        Expr::new(ty, Kind::Call(name), operands)
    }

    pub fn scalar(&self) -> Scalar {
        self.ty.scalar()
    }

    pub fn as_int(&self) -> Option<i64> {
        if let (Kind::Int(value), []) = (&self.kind, &self.operands[..]) {
            Some(*value)
        } else {
            None
        }
    }

    /// A vector or an array of zeros.
    pub fn zeros(ty: Type) -> Expr {
        Expr::new(ty, Kind::Vector, Vec::new())
    }

    /// Whether all its bits are zero.
    pub fn is_zero(&self) -> bool {
        match (&self.kind, &self.operands[..]) {
            (Kind::Call("to_f16" | "to_bf16"), [number]) => number.is_zero(),
            (Kind::Float(number), _) => number.to_bits() == 0,
            (Kind::Int(0) | Kind::Vector, []) => true,
            _ => false,
        }
    }

    /// `self` and `other` must be of one type, of at least 32 bits, or a pointer and an `int`.
    pub fn infix(self, operator: &'static str, other: Expr) -> Expr {
        let compares = ["==", "!=", "<", "<=", ">", ">="].contains(&operator);
        let ty = if compares { Scalar::Bool.into() } else { self.ty.clone() };
        Expr::new(ty, Kind::Infix(operator), vec![self, other])
    }

    pub fn prefix(self, operator: &'static str) -> Expr {
        Expr::new(self.ty.clone(), Kind::Prefix(operator), vec![self])
    }

    /// Of a condition.
    pub fn negated(mut self) -> Expr {
        let opposites = [("<", ">="), ("<=", ">"), (">", "<="), (">=", "<"), ("==", "!=")];
        let is_of_ints = self.operands.iter().all(|it| matches!(it.scalar(), Scalar::Int { .. }));
        match opposites.into_iter().find(|(own, _)| self.kind == Kind::Infix(own) && is_of_ints) {
            Some((_, opposite)) => self.kind = Kind::Infix(opposite),
            None => self = self.prefix("!"),
        }
        self
    }

    pub fn select(self, then: Expr, otherwise: Expr) -> Expr {
        let otherwise = otherwise.cast(then.ty.clone());
        Expr::new(then.ty.clone(), Kind::Select, vec![self, then, otherwise])
    }

    pub fn cast(mut self, to: impl Into<Type>) -> Expr {
        let to = to.into();
        let int_bits = |ty: &Type| {
            if let Type::Value(Scalar::Int { bits, .. }, 1) = ty { Some(*bits) } else { None }
        };
        match (&self.kind, int_bits(&self.ty).zip(int_bits(&to))) {
            _ if self.ty == to => self,
            (Kind::Int(value), Some(_)) => Expr::int(to.scalar(), *value),
            // Bits that this cast drops or only reads otherwise need no cast before it.
            (Kind::Cast, Some((from, bits)))
                if bits <= from && int_bits(&self.operands[0].ty).is_some() =>
            {
                self.operands.remove(0).cast(to)
            }
            _ => Expr::new(to, Kind::Cast, vec![self]),
        }
    }

    /// A vector's lane, or an item in memory.
    pub fn item(mut self, index: Expr) -> Expr {
        match (&self.ty, &self.kind, index.as_int()) {
            (_, Kind::Vector, Some(lane)) if !self.operands.is_empty() => {
                self.operands.remove(lane as usize)
            }
            (Type::Pointer { to, .. } | Type::Array(to, _), ..) => {
                Expr::new(Type::clone(to), Kind::Item, vec![self, index])
            }
            _ => Expr::new(self.scalar(), Kind::Item, vec![self, index]),
        }
    }

    pub fn offset(self, index: Expr) -> Expr {
        if index.as_int() == Some(0) { self } else { self.infix("+", index) }
    }

    /// Whether a name would say no more than the expression does.
    pub fn is_trivial(&self) -> bool {
        match (&self.kind, &self.operands[..]) {
            (Kind::Item, [of, _]) => of.is_trivial() && matches!(of.ty, Type::Value(..)),
            (_, operands) => operands.is_empty() || self.qualifier == Qualifier::Constant,
        }
    }

    /// About how many characters it prints as.
    pub fn length(&self) -> usize {
        let own = match &self.kind {
            Kind::Name(name) | Kind::Parameter(name) | Kind::Helper(name) => name.len(),
            Kind::Call(name) | Kind::Typed(name) => name.len() + 2,
            Kind::Variable(_) => 7,
            Kind::Int(_) | Kind::Item => 2,
            _ => 4,
        };
        own + self.operands.iter().map(Expr::length).sum::<usize>()
    }
}
