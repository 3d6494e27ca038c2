//! Resolves a kernel's names, and gives rows to its registers and constants as they are first used.

use rustc_hash::FxHashMap;

use crate::error::{Result, error};
use crate::lanes::{LANES, Reg};
use crate::launch::volume;
use crate::layout::Layout;
use crate::program::{Initial, Kernel};
use crate::syntax::{Entry, Meaning, Variable};
use crate::target::{MAX_BLOCK_REGISTERS, MAX_LOCAL_BYTES, MAX_STATIC_SHARED_BYTES, Target};
use crate::types::{Space, Type};

/// A kernel with more would take gigabytes for each block.
const MAX_ROWS: usize = 1 << 18;

pub(super) struct ModuleVariable<'a> {
    pub variable: &'a Variable<'a>,
    /// `None` for shared memory, which each kernel lays out for itself.
    pub address: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) enum Symbol<'a> {
    /// Its type is the declared one.
    Register(Reg),
    Special(Initial),
    Variable(Space, u64),
    DynamicShared,
    Label(usize),
    BranchTargets(&'a [&'a str]),
}

type Key<'a> = (usize, &'a str);

pub(super) struct Names<'a> {
    pub target: Target,
    pub kernel: Kernel,
    module: &'a FxHashMap<&'a str, ModuleVariable<'a>>,
    parents: &'a [Option<usize>],
    symbols: FxHashMap<Key<'a>, Symbol<'a>>,
    /// `%r<count>`, by prefix.
    families: FxHashMap<Key<'a>, (Type, u64)>,
    fixed: FxHashMap<(Initial, Option<u32>), u32>,
    /// Holds what an instruction passes from one of its steps to the next, and unwanted results.
    scratch: u32,
    pub carry: Reg,
}

impl<'a> Names<'a> {
    pub fn new(
        entry: &'a Entry<'a>,
        module: &'a FxHashMap<&'a str, ModuleVariable<'a>>,
        target: Target,
    ) -> Result<Self> {
        let cluster = match entry.cluster {
            Some(_) if target.sm < 90 => return Err(error!(NotOnTarget, "clusters need sm_90")),
            Some([blocks @ 1..=8, 1, 1]) => blocks,
            Some(other) => return Err(error!(Unsupported, "a cluster of {other:?} blocks")),
            None => 1,
        };
        let kernel = Kernel {
            cluster,
            line: entry.line,
            code: Vec::new(),
            // Two scratch rows and the carry flag.
            rows: 3,
            initial: Vec::new(),
            parameters: Layout::new(0, target.max_parameter_bytes),
            shared: Layout::new(0, MAX_STATIC_SHARED_BYTES),
            local: Layout::new(0, MAX_LOCAL_BYTES),
            max_threads: entry.max_threads,
            required_threads: entry.required_threads,
            max_registers: entry.max_registers.or_else(|| register_share(entry)),
            dynamic_align: 1,
            uses_async_proxy: false,
        };
        let mut names = Names {
            target,
            kernel,
            module,
            parents: &entry.parents,
            symbols: FxHashMap::default(),
            families: FxHashMap::default(),
            fixed: FxHashMap::default(),
            scratch: 0,
            carry: Reg { row: 2, wide: false, ty: Type::Pred },
        };
        for parameter in &entry.parameters {
            let symbol = names.place(parameter)?;
            names.declare((0, parameter.name), symbol)?;
        }
        for declaration in &entry.declarations {
            let key = (declaration.scope, declaration.name);
            let symbol = match &declaration.meaning {
                Meaning::Register(ty) => Symbol::Register(names.register(*ty)?),
                Meaning::Registers(ty, count) => {
                    names.families.insert(key, (*ty, *count));
                    continue;
                }
                Meaning::Variable(variable) => names.place(variable)?,
                Meaning::Label(statement) => Symbol::Label(*statement),
                Meaning::BranchTargets(labels) => Symbol::BranchTargets(labels),
            };
            names.declare(key, symbol).map_err(|error| error.at_line(declaration.line))?;
        }
        Ok(names)
    }

    pub fn find(&mut self, name: &'a str, scope: usize) -> Result<Symbol<'a>> {
        let prefix = name.trim_end_matches(|digit: char| digit.is_ascii_digit());
        let number = name[prefix.len()..].parse::<u64>().ok();
        let parents = self.parents;
        for scope in std::iter::successors(Some(scope), |&scope| parents[scope]) {
            if let Some(&symbol) = self.symbols.get(&(scope, name)) {
                return Ok(symbol);
            }
            if let Some(&(ty, count)) = self.families.get(&(scope, prefix))
                && number.is_some_and(|number| number < count)
            {
                let symbol = Symbol::Register(self.register(ty)?);
                return self.declare((scope, name), symbol);
            }
        }
        match self.module.get(name) {
            Some(ModuleVariable { variable, address: Some(address) }) => {
                Ok(Symbol::Variable(variable.space, *address))
            }
            Some(ModuleVariable { variable, address: None }) => {
                let symbol = self.place(variable)?;
                self.declare((0, name), symbol)
            }
            None => special_register(name).map(Symbol::Special).ok_or_else(|| {
                error!(Invalid, "{name} is not declared, and is no known special register")
            }),
        }
    }

    pub fn scratch(&self, ty: Type) -> Reg {
        Reg { row: self.scratch, wide: ty.bits() == 64, ty }
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Result<Reg> {
        self.fixed(Initial::Constant(bits as u32), (bits >> 32) as u32, ty)
    }

    /// An operand that no instruction writes. `high` is its upper half, if `ty` has one.
    pub fn fixed(&mut self, low: Initial, high: u32, ty: Type) -> Result<Reg> {
        let wide = ty.bits() == 64;
        let key = (low, wide.then_some(high));
        if let Some(&row) = self.fixed.get(&key) {
            return Ok(Reg { row, wide, ty });
        }
        let reg = self.register(ty)?;
        self.kernel.initial.push((reg.row, low));
        if wide && high != 0 {
            self.kernel.initial.push((reg.row + 1, Initial::Constant(high)));
        }
        self.fixed.insert(key, reg.row);
        Ok(reg)
    }

    fn register(&mut self, ty: Type) -> Result<Reg> {
        let reg = Reg { row: self.kernel.rows as u32, wide: ty.bits() == 64, ty };
        self.kernel.rows += 1 + usize::from(reg.wide);
        if self.kernel.rows > MAX_ROWS {
            return Err(error!(OverLimit, "the kernel uses over {MAX_ROWS} registers"));
        }
        Ok(reg)
    }

    fn place(&mut self, variable: &Variable) -> Result<Symbol<'a>> {
        let layout = match variable.space {
            _ if variable.bytes.is_none() => {
                self.kernel.dynamic_align = self.kernel.dynamic_align.max(variable.align);
                return Ok(Symbol::DynamicShared);
            }
            Space::Param => &mut self.kernel.parameters,
            Space::Local => &mut self.kernel.local,
            _ => &mut self.kernel.shared,
        };
        Ok(Symbol::Variable(variable.space, layout.place(variable)?))
    }

    fn declare(&mut self, key: Key<'a>, symbol: Symbol<'a>) -> Result<Symbol<'a>> {
        match self.symbols.insert(key, symbol) {
            None => Ok(symbol),
            Some(_) => Err(error!(Invalid, "{} is declared twice", key.1)),
        }
    }
}

/// The registers that launch bounds leave each thread.
fn register_share(entry: &Entry) -> Option<u32> {
    let threads = volume(entry.max_threads.or(entry.required_threads)?);
    let share =
        MAX_BLOCK_REGISTERS.checked_div(threads.saturating_mul(entry.min_blocks?.into()))?;
    Some(share.min(256) as u32 / 8 * 8)
}

fn special_register(name: &str) -> Option<Initial> {
    if let Some((vector, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        return match vector {
            "%tid" => Some(Initial::Thread(axis)),
            "%ntid" => Some(Initial::BlockSize(axis)),
            "%ctaid" => Some(Initial::Block(axis)),
            "%cluster_ctaid" if axis == 0 => Some(Initial::ClusterRank),
            "%cluster_ctaid" => Some(Initial::Constant(0)),
            "%nctaid" => Some(Initial::GridSize(axis)),
            _ => None,
        };
    }
    Some(match name {
        "%laneid" => Initial::Lane,
        "%cluster_ctarank" => Initial::ClusterRank,
        "%warpid" => Initial::Warp,
        "%lanemask_lt" => Initial::LaneMask([true, false, false]),
        "%lanemask_le" => Initial::LaneMask([true, true, false]),
        "%lanemask_eq" => Initial::LaneMask([false, true, false]),
        "%lanemask_ge" => Initial::LaneMask([false, true, true]),
        "%lanemask_gt" => Initial::LaneMask([false, false, true]),
        "%dynamic_smem_size" => Initial::DynamicSharedBytes,
        "WARP_SZ" => Initial::Constant(LANES as u32),
        _ => return None,
    })
}
