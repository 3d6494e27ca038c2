//! What TOSA lacks: scans, sorts, updates and reductions of several values. Each is a `tosa.custom`.

use melior::dialect::ods::tosa::CustomOperationBuilder;
use melior::ir::Operation;
use melior::ir::attribute::FlatSymbolRefAttribute;
use melior::ir::operation::OperationMutLike;

use super::graph::{Info, Kind};
use super::types::{Shaped, WIDE_INTEGERS, listed, may_be_equal};
use super::{Builder, Combiner, Order, Scan, Value, Values};
use crate::Error;
use crate::lower::COMBINER;
use crate::runtime::ElementType::{I32, I48};

/// Each row is: the method, its combiner.
macro_rules! scans {
    ($(#[$doc:meta] $name:ident: $combiner:ident;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, x: Value, axis: usize) -> Result<Value, Error> {
            self.scan(x, axis, Combiner::$combiner, &Scan::new())
        }
    )*};
}

/// # Scans, sorts and updates
///
/// A closure that combines is called once, with values of rank 0: the earlier, and then the later. It may
/// use elementwise operations and constants, but no outer value. It must be associative, and combining
/// with `identity`, which is constants of one element, must change nothing.
impl Builder {
    scans! {
        /// The sum of each element and all before it along `axis`.
        cumsum: Add;
        /// The product of each element and all before it along `axis`.
        cumprod: Mul;
        /// The largest element so far along `axis`, or NaN from the first one on.
        cummax: Max;
        /// The smallest element so far along `axis`, or NaN from the first one on.
        cummin: Min;
    }

    /// Combines each element with all before it along `axis`.
    #[track_caller]
    pub fn scan(
        &self,
        x: Value,
        axis: usize,
        combiner: Combiner,
        options: &Scan,
    ) -> Result<Value, Error> {
        let types = self.alike("scan", &[x], axis)?;
        let words = format!("axis={axis}{}{}", combiner.option(&types[0])?, options.words());
        Ok(self.custom("scan", words, None, &[x], types)[0])
    }

    /// A scan of several values of one shape, with a combiner of their own.
    #[track_caller]
    pub fn scan_by<V: Values>(
        &self,
        values: V,
        identity: V,
        axis: usize,
        options: &Scan,
        combine: impl FnOnce(&Self, V, V) -> Result<V, Error>,
    ) -> Result<V, Error> {
        let types = self.alike("scan_by", &values.list(), axis)?;
        let (function, words) =
            (self.combiner(&types, &identity, combine)?, format!("axis={axis}{}", options.words()));
        Ok(V::from_list(self.custom(
            "scan",
            words,
            Some(function),
            &[values.list(), identity.list()].concat(),
            types,
        )))
    }

    /// A reduction of several values of one shape, with a combiner that is commutative too. The axis
    /// stays, with size 1.
    #[track_caller]
    pub fn reduce_by<V: Values>(
        &self,
        values: V,
        identity: V,
        axis: usize,
        combine: impl FnOnce(&Self, V, V) -> Result<V, Error>,
    ) -> Result<V, Error> {
        let mut types = self.alike("reduce_by", &values.list(), axis)?;
        let (function, operands) =
            (self.combiner(&types, &identity, combine)?, [values.list(), identity.list()].concat());
        types.iter_mut().for_each(|ty| ty.shape[axis] = Some(1));
        Ok(V::from_list(self.custom(
            "reduce",
            format!("axis={axis}"),
            Some(function),
            &operands,
            types,
        )))
    }

    /// The elements in order along `axis`, and their old positions as `i32`. Equal ones keep their order,
    /// and a NaN is greater than any number.
    #[track_caller]
    pub fn sort(&self, x: Value, axis: usize, order: Order) -> Result<[Value; 2], Error> {
        self.sorted("sort", x, None, axis, order)
    }

    /// The first `k` of what [`Self::sort`] gives.
    #[track_caller]
    pub fn topk(&self, x: Value, k: u64, axis: usize, order: Order) -> Result<[Value; 2], Error> {
        self.sorted("topk", x, Some(k), axis, order)
    }

    /// All the values, which have one shape, in the order that sorts the first.
    #[track_caller]
    pub fn sort_by_first<V: Values>(
        &self,
        values: V,
        axis: usize,
        order: Order,
    ) -> Result<V, Error> {
        let types = self.alike("sort_by_first", &values.list(), axis)?;
        Ok(V::from_list(self.custom(
            "sort",
            format!("axis={axis}{}", order.option()),
            None,
            &values.list(),
            types,
        )))
    }

    /// `x`, with each of `updates` put at its index along `axis`. With a combiner it is combined with what
    /// is there; with none, the last of a repeated index wins. An index out of range changes nothing.
    ///
    /// `updates` has the shape of `x` but along the axis. `indices` has rank 1, as in PyTorch's
    /// `index_add`, or the shape of `updates`, as in its `scatter_add`, with 1 where it repeats.
    #[track_caller]
    pub fn update(
        &self,
        x: Value,
        axis: usize,
        indices: Value,
        updates: Value,
        combiner: Option<Combiner>,
    ) -> Result<Value, Error> {
        let option = match combiner {
            Some(combiner) => combiner.option(&self.type_of(x)?)?,
            None => "",
        };
        self.updated(x, axis, indices, updates, option)
    }

    /// As [`Self::update`], where no index repeats. That spares a sort; if one does, its updates race.
    #[track_caller]
    pub fn update_unique(
        &self,
        x: Value,
        axis: usize,
        indices: Value,
        updates: Value,
    ) -> Result<Value, Error> {
        self.updated(x, axis, indices, updates, " unique")
    }

    #[track_caller]
    fn updated(
        &self,
        x: Value,
        axis: usize,
        indices: Value,
        updates: Value,
        option: &str,
    ) -> Result<Value, Error> {
        let (ty, listed, given) =
            (self.type_of(x)?, self.type_of(indices)?, self.type_of(updates)?);
        ty.require_axis("update", axis)?;
        ty.require_same_element("update", &given)?;
        listed.require("update's indices", WIDE_INTEGERS)?;
        let fits = given.rank() == ty.rank()
            && (0..ty.rank()).all(|i| i == axis || may_be_equal(ty.shape[i], given.shape[i]));
        ensure!(fits, "update of {ty} by {given}: they differ outside axis {axis}");
        let agrees = |i: usize| {
            may_be_equal(listed.shape[i], given.shape[i])
                || (i != axis && listed.shape[i] == Some(1))
        };
        let fits = match listed.shape[..] {
            [count] => may_be_equal(count, given.shape[axis]),
            _ => listed.rank() == ty.rank() && (0..ty.rank()).all(agrees),
        };
        ensure!(fits, "update: {listed} is no index for each of {given} along axis {axis}");
        Ok(self.custom(
            "update",
            format!("axis={axis}{option}"),
            None,
            &[x, indices, updates],
            vec![ty],
        )[0])
    }

    #[track_caller]
    fn sorted(
        &self,
        operation: &str,
        x: Value,
        k: Option<u64>,
        axis: usize,
        order: Order,
    ) -> Result<[Value; 2], Error> {
        let (mut ty, mut words) = (
            self.alike(operation, &[x], axis)?.remove(0),
            format!("axis={axis}{}", order.option()),
        );
        if let Some(k) = k {
            let most = ty.shape[axis].unwrap_or(i32::MAX.into());
            ensure!(
                (1..=most).contains(&k.into()),
                "{operation} of {ty}: axis {axis} has no {k} elements to choose"
            );
            (ty.shape[axis], words) = (Some(k.into()), format!("{words} k={k}"));
        }
        let results =
            self.custom("sort", words, None, &[x], vec![ty.clone(), Shaped::new(I32, ty.shape)?]);
        Ok([results[0], results[1]])
    }

    /// The types of values that must have one shape, with that axis.
    #[track_caller]
    fn alike(&self, operation: &str, values: &[Value], axis: usize) -> Result<Vec<Shaped>, Error> {
        let types = self.types_of(values)?;
        ensure!(!types.is_empty(), "{operation} needs a value");
        types[0].require_axis(operation, axis)?;
        let mut shape = types[0].shape.clone();
        for ty in &types {
            let fits = ty.rank() == shape.len()
                && ty.shape.iter().zip(&shape).all(|(&a, &b)| may_be_equal(a, b));
            ensure!(fits, "{operation} of {}: their shapes differ", listed(&types));
            shape.iter_mut().zip(&ty.shape).for_each(|(size, own)| *size = size.or(*own));
        }
        Ok(types.into_iter().map(|ty| Shaped { shape: shape.clone(), ..ty }).collect())
    }

    /// Defines the function, and returns its name.
    #[track_caller]
    fn combiner<V: Values>(
        &self,
        types: &[Shaped],
        identity: &V,
        combine: impl FnOnce(&Self, V, V) -> Result<V, Error>,
    ) -> Result<String, Error> {
        ensure!(
            identity.list().len() == types.len(),
            "each of {} needs one identity",
            listed(types)
        );
        for (value, ty) in identity.list().into_iter().zip(types) {
            let fits = matches!(self.info(value)?, Info::Tensor(own, Some(_)) if own.element == ty.element && own.element_count() == Some(1));
            ensure!(fits, "the identity for {ty} must be a constant of one {}", ty.element);
        }
        let single: Vec<Shaped> =
            types.iter().map(|ty| Shaped { element: ty.element, shape: Vec::new() }).collect();
        let mut earlier =
            self.graph.borrow_mut().open_region(&[&single[..], &single].concat(), true);
        let later = earlier.split_off(single.len());
        let (region, results) = self
            .close(combine(self, V::from_list(earlier), V::from_list(later)).map(|it| it.list()))?;
        ensure!(
            results == single,
            "the combiner gives ({}), not ({})",
            listed(&results),
            listed(&single)
        );
        Ok(self.declare_unnamed("combiner", region))
    }

    #[track_caller]
    fn custom(
        &self,
        name: &'static str,
        options: String,
        function: Option<String>,
        operands: &[Value],
        results: Vec<Shaped>,
    ) -> Vec<Value> {
        let kind = Kind::plain(move |site| {
            let op =
                CustomOperationBuilder::new(site.context, site.location).output_list(site.results);
            let op = op
                .input_list(site.operands)
                .operator_name(site.name(name))
                .domain_name(site.name("tosac"));
            let mut op: Operation = op.implementation_attrs(site.name(&options)).build().into();
            if let Some(function) = &function {
                op.set_attribute(
                    COMBINER,
                    FlatSymbolRefAttribute::new(site.context, function).into(),
                );
            }
            op
        });
        self.record(kind, operands, results)
    }
}

impl Combiner {
    #[track_caller]
    fn option(self, ty: &Shaped) -> Result<&'static str, Error> {
        ensure!(
            ty.element != I48 || matches!(self, Self::Min | Self::Max),
            "{ty} has no sums or products"
        );
        Ok(match self {
            Self::Add => " combiner=add",
            Self::Mul => " combiner=mul",
            Self::Min => " combiner=min",
            Self::Max => " combiner=max",
        })
    }
}

impl Order {
    fn option(self) -> &'static str {
        if self == Self::Descending { " descending" } else { "" }
    }
}

impl Scan {
    fn words(&self) -> String {
        let flags = [(self.exclusive, " exclusive"), (self.reverse, " reverse")];
        flags.into_iter().filter(|it| it.0 == Some(true)).map(|it| it.1).collect()
    }
}
