//! Whether a nest can join a kernel, and where its elements then lie in the kernel's domain.
//!
//! Each point of the domain is one thread's work. A nest can join if its elements map one-to-one
//! onto the domain, so that it needs only values of its own point. A reduce kernel's domain is rows
//! by columns, and its members may also be one to a row.

use std::collections::BTreeSet;

use super::layout::{Layout, Storage};
use crate::graph::contraction::shares_left_factor;
use crate::graph::digits::{complement, invert};
use crate::graph::index::{Index, Var, compose};
use crate::graph::nest::{Access, Nest};
use crate::graph::operation::{Kind, Operation};
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors};

const KERNEL_SIZE_LIMIT: usize = 1200;

const MOST_PRODUCTS: usize = 3;
const FEW_RESULTS: i64 = 1 << 15;
const LONG_K: i64 = 1 << 11;

#[derive(Clone)]
pub struct Member {
    pub id: TensorId,
    /// Onto the kernel's domain, or only its rows.
    pub placed: Layout,
    pub stored: Layout,
    /// The point of `placed` for each point of `stored`.
    pub source: Vec<Index>,
}

impl Member {
    fn new(id: TensorId, placed: Layout, stored: Layout) -> Option<Member> {
        let source = stored.points_in(&placed)?;
        Some(Member { id, placed, stored, source })
    }
}

/// A nest that needs a kernel.
pub struct Candidate<'a> {
    pub tensors: &'a Tensors,
    pub storage: &'a Storage,
    pub id: TensorId,
    pub nest: &'a Nest,
    /// Whether it must be stored in its own order.
    pub is_pinned: bool,
    /// The tensor that it is stored as or in.
    pub home: TensorId,
}

impl Candidate<'_> {
    fn following_input(&self) -> Layout {
        self.storage.following_input(self.tensors, self.nest)
    }

    /// The member that lies at `placed`, stored as `preferred` if it is free to be.
    fn member(&self, placed: Layout, preferred: Layout) -> Option<Member> {
        let own = Layout::identity(&self.nest.shape);
        let preferred = (!self.is_pinned).then(|| Member::new(self.id, placed.clone(), preferred));
        preferred.flatten().or_else(|| Member::new(self.id, placed, own))
    }

    fn tensors_used(&self) -> impl Iterator<Item = TensorId> {
        self.nest.loads().map(|(tensor, _)| tensor).chain([self.home])
    }

    /// A reduction's column in terms of its loops, and its numbers of rows and columns.
    fn columns(&self) -> (Index, [Size; 2]) {
        let Nest { shape, .. } = self.nest;
        let column =
            Index::flatten(&Index::loops(&self.nest.extents())[shape.len()..], self.nest.reduced());
        (column, [shape.iter().product(), self.nest.reduced().iter().product()])
    }
}

pub struct Kernel {
    pub kind: Kind,
    pub domain: Vec<Size>,
    /// Producers first.
    pub members: Vec<Member>,
    tensors: BTreeSet<TensorId>,
    size: usize,
}

impl Kernel {
    pub fn start(first: &Candidate) -> Kernel {
        let (nest, own) = (first.nest, Layout::identity(&first.nest.shape));
        let kind = nest.operation.kind();
        let placed = match nest.operation {
            Operation::Map if !first.is_pinned => first.following_input(),
            Operation::Reduce(_) | Operation::Aggregate(_) => first.following_input().flattened(),
            _ => own,
        };
        let domain =
            if kind == Kind::Reduce { first.columns().1.to_vec() } else { placed.shape.clone() };
        let member =
            first.member(placed.clone(), placed).expect("an order of axes can be inverted");
        let tensors = first.tensors_used().collect();
        Kernel { kind, domain, members: vec![member], tensors, size: nest.size() }
    }

    pub fn try_add(&mut self, next: &Candidate, max_tensors: usize) -> bool {
        let used: BTreeSet<TensorId> =
            self.tensors.iter().copied().chain(next.tensors_used()).collect();
        let size = self.size + next.nest.size();
        // A kernel has one result for each tensor that it writes.
        let is_second_piece = next.home != next.id && self.tensors.contains(&next.home);
        // A long sort reads its scratch too.
        let count = used.len() + usize::from(self.kind == Kind::Sort);
        if count > max_tensors || size > KERNEL_SIZE_LIMIT || is_second_piece {
            return false;
        }
        let member = match next.nest.operation {
            _ if self.kind == Kind::Update => None,
            Operation::Map => self.place_map(next),
            Operation::Reduce(_) | Operation::Aggregate(_) => self.place_reduction(next),
            Operation::Scan(_) | Operation::Sort(_) => self.place_sibling(next),
            Operation::Contract(_) => self.place_product(next),
            Operation::Attention(_) | Operation::Update(_) => None,
        };
        let Some(member) = member else { return false };
        self.members.push(member);
        (self.tensors, self.size) = (used, size);
        true
    }

    fn place_map(&self, next: &Candidate) -> Option<Member> {
        let (own, reads) = (&next.nest.shape, reads(&self.members, next.nest)?);
        if reads.is_empty() && self.kind == Kind::Map && next.nest.count() == 1 {
            let placed = Layout::new(own, vec![0.into(); self.domain.len()], &self.domain)?;
            return next.member(placed.clone(), placed);
        }
        let (shape, point) = reads.iter().max_by_key(|(shape, _)| shape.len())?;
        let mut placed = Layout::new(own, point.clone(), shape);
        if placed.is_none() && *shape != self.domain {
            // It spreads a value of the row over the columns.
            let (column, _) = complement(&point[0], self.domain[0], own)?;
            placed = Layout::new(own, vec![point[0].clone(), column], &self.domain);
        }
        let placed = placed.filter(|placed| reads_own_point(&reads, &placed.forward))?;
        // Rows and columns are not an order in memory: the columns may be the outer axis.
        let is_spread = self.kind == Kind::Reduce && placed.shape == self.domain;
        let member =
            next.member(placed.clone(), if is_spread { next.following_input() } else { placed })?;
        self.stores_well(&member).then_some(member)
    }

    /// Another result of the scan or the sort that the kernel started with.
    fn place_sibling(&self, next: &Candidate) -> Option<Member> {
        let (first, own) =
            (next.tensors.nest(self.members[0].id), Layout::identity(&next.nest.shape));
        (first.is_sibling(next.nest) && reads(&self.members, next.nest)?.is_empty())
            .then_some(())?;
        next.member(own.clone(), own)
    }

    /// Another product of the same A, as in a gated MLP. The kernel loads that once.
    fn place_product(&self, next: &Candidate) -> Option<Member> {
        let (nest, own) = (next.nest, Layout::identity(&next.nest.shape));
        let products = self.members.iter().filter(|it| !next.tensors.nest(it.id).is_map()).count();
        // Few tiles and a long K are better off with split-K, which takes one product.
        let [results, depth] =
            [&nest.shape[..], nest.reduced()].map(|it| it.iter().product::<Size>());
        let would_split = results.is_at_most(FEW_RESULTS) && depth.is_at_least(LONG_K);
        let is_alike = shares_left_factor(&next.tensors.nest(self.members[0].id), nest);
        (is_alike
            && products < MOST_PRODUCTS
            && !would_split
            && reads(&self.members, nest)?.is_empty())
        .then_some(())?;
        next.member(own.clone(), own)
    }

    fn place_reduction(&mut self, next: &Candidate) -> Option<Member> {
        let (nest, (column, domain)) = (next.nest, next.columns());
        let mut rows = next.following_input().flattened();
        let members = match self.kind {
            Kind::Reduce if self.domain == domain => {
                if let Some((_, point)) = reads(&self.members, nest)?.pop() {
                    let is_reduced =
                        |var| !matches!(var, Var::Loop(axis) if axis < nest.shape.len());
                    (!point[0].uses(is_reduced)).then_some(())?;
                    rows = Layout::new(&nest.shape, point[..1].to_vec(), &domain[..1])?;
                }
                self.members.clone()
            }
            Kind::Map => self.as_rows(next, &[rows.forward[0].clone(), column.clone()], &domain)?,
            _ => return None,
        };
        reads_own_point(&reads(&members, nest)?, &[rows.forward[0].clone(), column])
            .then_some(())?;
        let member = next.member(rows.clone(), rows)?;
        (self.kind, self.domain, self.members) = (Kind::Reduce, domain.to_vec(), members);
        Some(member)
    }

    /// A map kernel's members, moved to the rows and columns of a reduction that reads them.
    fn as_rows(&self, next: &Candidate, point: &[Index], domain: &[Size]) -> Option<Vec<Member>> {
        let (_, read) = reads(&self.members, next.nest)?.pop()?;
        let to_rows = compose(point, &invert(&read, &next.nest.extents(), &self.domain)?);
        let moved = |member: &Member| {
            let placed = Layout::new(
                next.tensors.shape(member.id),
                compose(&to_rows, &member.placed.forward),
                domain,
            )?;
            Member::new(member.id, placed, member.stored.clone())
        };
        self.members.iter().map(moved).collect()
    }

    /// A map kernel's neighbouring threads must store side by side. The other kernels turn their
    /// results around, or store little.
    fn stores_well(&self, member: &Member) -> bool {
        let Member { placed, stored, .. } = member;
        let position = || Index::flatten(&compose(&stored.forward, &placed.back), &stored.shape);
        let inner = self.domain.iter().rposition(|&extent| extent != 1);
        self.kind != Kind::Map
            || placed == stored
            || inner.is_none_or(|axis| position().stride(axis) == 1)
    }
}

/// A member's shape in the kernel, and a point of it.
type Read = (Vec<Size>, Vec<Index>);

/// What `nest` reads of the members; `None` if some load of one is conditional.
fn reads(members: &[Member], nest: &Nest) -> Option<Vec<Read>> {
    let read = |access: Access| {
        let placed = &members.iter().find(|member| member.id == access.tensor)?.placed;
        Some(
            access
                .guards
                .is_empty()
                .then(|| (placed.shape.clone(), compose(&placed.forward, access.at))),
        )
    };
    nest.accesses().into_iter().filter_map(read).collect()
}

fn reads_own_point(reads: &[Read], point: &[Index]) -> bool {
    reads.iter().all(|(shape, read)| {
        Index::flatten(read, shape) == Index::flatten(&point[..shape.len()], shape)
    })
}
