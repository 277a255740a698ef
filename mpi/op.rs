//! Reduction operations. They work on packed data.

use std::ops::{Add, Mul, Sub};

use crate::datatype::{Class, Data, Datatype, Element};
use crate::facade::args::Value;
use crate::facade::entry;
use crate::facade::long_double::LongDouble;
use crate::facade::memory::{self, address_of};
use crate::handle::object;
use crate::prelude::*;
use crate::process::link;
use crate::process::site::{self, Code};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Sum,
    Prod,
    Min,
    Max,
    Band,
    Bor,
    Bxor,
    Land,
    Lor,
    Lxor,
    Minloc,
    Maxloc,
    Replace,
    NoOp,
}

use Builtin::*;

/// In the order of their numbers.
pub(crate) const BUILTINS: [(Builtin, &str); 14] = [
    (Sum, "MPI_SUM"),
    (Prod, "MPI_PROD"),
    (Min, "MPI_MIN"),
    (Max, "MPI_MAX"),
    (Band, "MPI_BAND"),
    (Bor, "MPI_BOR"),
    (Bxor, "MPI_BXOR"),
    (Land, "MPI_LAND"),
    (Lor, "MPI_LOR"),
    (Lxor, "MPI_LXOR"),
    (Minloc, "MPI_MINLOC"),
    (Maxloc, "MPI_MAXLOC"),
    (Replace, "MPI_REPLACE"),
    (NoOp, "MPI_NO_OP"),
];

#[derive(Clone, Copy)]
pub(crate) enum Function {
    Builtin(Builtin),
    /// A Fortran function takes the datatype's number.
    Own {
        address: usize,
        commutes: bool,
        is_fortran: bool,
        is_large: bool,
    },
}

pub(crate) struct Op {
    handle: OwnHandle,
    pub(crate) function: Function,
}

object!(Op, Op, "operation", ERR_OP, |name| {
    let (builtin, _) = BUILTINS.into_iter().find(|&(_, its)| its == name)?;
    Some(Op { handle: OwnHandle::default(), function: Function::Builtin(builtin) })
});

/// Sets each element of the second run of bytes to the operation's result on the first's element and its own.
pub(crate) type Kernel = fn(&[u8], &mut [u8]);

fn each<T: Copy>(from: &[u8], to: &mut [u8], apply: impl Fn(T, T) -> T) {
    for (from, to) in from.chunks_exact(size_of::<T>()).zip(to.chunks_exact_mut(size_of::<T>())) {
        let to = to.as_mut_ptr().expose_provenance();
        memory::write(to, apply(memory::read(from.as_ptr().expose_provenance()), memory::read(to)));
    }
}

macro_rules! integer {
    ($type:ty, $op:expr) => {{
        let kernel: Kernel = match $op {
            Sum => |from, to| each(from, to, <$type>::wrapping_add),
            Prod => |from, to| each(from, to, <$type>::wrapping_mul),
            Min => |from, to| each(from, to, <$type>::min),
            Max => |from, to| each(from, to, <$type>::max),
            Band => |from, to| each(from, to, |one: u8, other| one & other),
            Bor => |from, to| each(from, to, |one: u8, other| one | other),
            Bxor => |from, to| each(from, to, |one: u8, other| one ^ other),
            Land => |from, to| each(from, to, |one: $type, other| (one != 0 && other != 0).into()),
            Lor => |from, to| each(from, to, |one: $type, other| (one != 0 || other != 0).into()),
            Lxor => |from, to| each(from, to, |one: $type, other| ((one != 0) != (other != 0)).into()),
            _ => return None,
        };
        Some(kernel)
    }};
}

/// A floating-point type, whose default is 0.
trait Real: Copy + Default + PartialOrd + Add<Output = Self> + Mul<Output = Self> + From<bool> {}

impl Real for f32 {}
impl Real for f64 {}
impl Real for LongDouble {}

/// MPI does not define the logical operations for these types, but MPICH has them.
fn real<T: Real>(op: Builtin) -> Option<Kernel> {
    fn logical<T: Real>(from: &[u8], to: &mut [u8], apply: fn(bool, bool) -> bool) {
        each(from, to, |one: T, other| apply(one != T::default(), other != T::default()).into());
    }
    Some(match op {
        Sum => |from, to| each(from, to, T::add),
        Prod => |from, to| each(from, to, T::mul),
        Min => |from, to| each(from, to, |one: T, other| if one < other { one } else { other }),
        Max => |from, to| each(from, to, |one: T, other| if one > other { one } else { other }),
        Land => |from, to| logical::<T>(from, to, |one, other| one && other),
        Lor => |from, to| logical::<T>(from, to, |one, other| one || other),
        Lxor => |from, to| logical::<T>(from, to, |one, other| one != other),
        _ => return None,
    })
}

fn complex<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>(op: Builtin) -> Option<Kernel> {
    Some(match op {
        Sum => |from, to| each(from, to, T::add),
        Prod => |from, to| each(from, to, |[a, b]: [T; 2], [c, d]| [a * c - b * d, a * d + b * c]),
        _ => return None,
    })
}

fn located<V: Copy + PartialOrd, I: Copy + PartialOrd>(op: Builtin) -> Option<Kernel> {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Pair<V, I>(V, I);

    fn best<V: Copy + PartialOrd, I: Copy + PartialOrd>(from: &[u8], to: &mut [u8], is_better: fn(&V, &V) -> bool) {
        each(from, to, |Pair(one, its): Pair<V, I>, Pair(other, others)| {
            if is_better(&one, &other) || one == other && its < others { Pair(one, its) } else { Pair(other, others) }
        });
    }
    Some(match op {
        Minloc => |from, to| best::<V, I>(from, to, V::lt),
        Maxloc => |from, to| best::<V, I>(from, to, V::gt),
        _ => return None,
    })
}

impl Builtin {
    pub(crate) fn name(self) -> &'static str {
        BUILTINS[self as usize].1
    }

    /// `None` if MPI does not define it for the element.
    pub(crate) fn kernel(self, element: Element) -> Option<Kernel> {
        match (element.class(), element.size()) {
            _ if self == Replace => Some(|from, to| to.copy_from_slice(from)),
            _ if self == NoOp => Some(|_, _| ()),
            (Class::Logical, _) if !matches!(self, Land | Lor | Lxor) => None,
            (Class::Signed, 1) => integer!(i8, self),
            (Class::Signed, 2) => integer!(i16, self),
            (Class::Signed, 4) => integer!(i32, self),
            (Class::Signed, _) => integer!(i64, self),
            (Class::Unsigned | Class::Logical | Class::Raw, 1) => integer!(u8, self),
            (Class::Unsigned | Class::Logical, 2) => integer!(u16, self),
            (Class::Unsigned | Class::Logical, 4) => integer!(u32, self),
            (Class::Unsigned | Class::Logical, _) => integer!(u64, self),
            (Class::Float, 4) => real::<f32>(self),
            (Class::Float, _) => real::<f64>(self),
            (Class::LongDouble, _) => real::<LongDouble>(self),
            (Class::Complex, 8) => complex::<f32>(self),
            (Class::Complex, _) => complex::<f64>(self),
            (Class::LongComplex, _) => complex::<LongDouble>(self),
            (Class::Quadruple, _) => link::unsupported(format!("a reduction of {}", element.name())),
            (Class::Pair("MPI_FLOAT", _), _) => located::<f32, i32>(self),
            (Class::Pair("MPI_DOUBLE", _), _) => located::<f64, i32>(self),
            (Class::Pair("MPI_LONG", _), _) => located::<i64, i32>(self),
            (Class::Pair("MPI_SHORT", _), _) => located::<i16, i32>(self),
            (Class::Pair("MPI_LONG_DOUBLE", _), _) => located::<LongDouble, i32>(self),
            (Class::Pair("MPI_REAL", _), _) => located::<f32, f32>(self),
            (Class::Pair("MPI_DOUBLE_PRECISION", _), _) => located::<f64, f64>(self),
            (Class::Pair(..), _) => located::<i32, i32>(self),
            (Class::Raw | Class::Marker, _) => None,
        }
    }

    /// The error says why it cannot be applied.
    pub(crate) fn kernel_for(self, datatype: &Datatype) -> Result<Kernel> {
        let element = datatype.element.map_or("a datatype of several kinds of element", Element::name);
        match datatype.element.and_then(|element| self.kernel(element)) {
            Some(kernel) => Ok(kernel),
            None if datatype.size == 0 => Ok(|_, _| ()),
            None => fail!(ERR_OP, "{} is not defined for {element}", self.name()),
        }
    }
}

/// An operation with the datatype that it is applied to.
#[derive(Clone)]
pub(crate) struct Reduction {
    pub(crate) function: Function,
    datatype: Rc<Datatype>,
}

impl Reduction {
    pub(crate) fn new(op: Handle<Op>, datatype: &Rc<Datatype>) -> Result<Self> {
        let function = op.get()?.function;
        if let Function::Builtin(builtin) = function {
            require!(!matches!(builtin, Replace | NoOp), ERR_OP, "{} is only for one-sided calls", builtin.name());
            builtin.kernel_for(datatype)?;
        }
        Ok(Self { function, datatype: Rc::clone(datatype) })
    }

    /// Combines `earlier`, which comes from lower ranks, with `later`, and leaves the result there.
    pub(crate) fn apply(&self, earlier: &[u8], later: &mut [u8]) -> Result<()> {
        let count = later.len().checked_div(self.datatype.size).unwrap_or(0);
        match self.function {
            _ if count == 0 => {}
            Function::Builtin(builtin) => builtin.kernel_for(&self.datatype)?(earlier, later),
            Function::Own { .. } => {
                // The program's function expects its own layout.
                let shape = Data { address: 0, count, datatype: Rc::clone(&self.datatype) };
                let reach = shape.reach();
                let (start, bytes) = (reach.start & !15, reach.end.wrapping_sub(reach.start & !15));
                let mut rooms = [(); 2]
                    .map(|()| vec![0_u128; bytes.div_ceil(16) + self.datatype.extent().unsigned_abs().div_ceil(16)]);
                let [from, to] = rooms.each_mut().map(|room| Data {
                    address: room.as_mut_ptr().expose_provenance().wrapping_sub(start),
                    ..shape.clone()
                });
                from.unpack(earlier);
                to.unpack(later);
                self.call(from.address, &to);
                to.pack(later.as_mut_ptr().expose_provenance());
            }
        }
        Ok(())
    }

    fn call(&self, from: usize, to: &Data) {
        let Function::Own { address, is_fortran, is_large, .. } = self.function else { return };
        // The program may have freed its handle since the collective began.
        let handle = Handle::share(&self.datatype);
        let most = if is_large { usize::MAX } else { i32::MAX as usize };
        for first in (0..to.count).step_by(most) {
            let (mut count, offset) = ((to.count - first).min(most), first as isize * self.datatype.extent());
            let mut datatype = if is_fortran { handle.number() as usize } else { handle.to_raw() };
            let [from, to] = [from, to.address].map(|address| address.wrapping_add_signed(offset));
            memory::call(address, &[from, to, address_of(&mut count), address_of(&mut datatype)]);
        }
        handle.release();
    }
}

calls!(
    #[large(_c)]
    fn MPI_Op_create(address: usize, commutes: bool, op: Out<Handle<Op>>) {
        require!(address != 0, ERR_ARG, "the function is a null pointer");
        let is_fortran = site::code_at(entry::current().caller.address) == Code::Fortran;
        let function = Function::Own { address, commutes, is_fortran, is_large: entry::is_large() };
        op.set(Handle::new(Op { handle: OwnHandle::default(), function }))
    }

    fn MPI_Op_free(op: Out<Handle<Op>>) {
        op.get_freeable()?;
        op.free()
    }

    fn MPI_Op_commutative(op: Handle<Op>, flag: Out<bool>) {
        flag.set(!matches!(
            op.get()?.function,
            Function::Own { commutes: false, .. } | Function::Builtin(Replace | NoOp)
        ))
    }

    #[large(_c)]
    fn MPI_Reduce_local(from: usize, to: crate::datatype::Buffer, op: Handle<Op>) {
        let to = to.get()?;
        let (from, mut result) = (Data::new(from, to.count, Rc::clone(&to.datatype))?, to.packed());
        Reduction::new(op, &to.datatype)?.apply(&from.packed(), &mut result)?;
        to.unpack(&result);
        Ok(())
    }
);
