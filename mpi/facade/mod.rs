//! The border with C: exported functions, their arguments, the program's memory and the C library.
//!
//! All of the library's `unsafe` is here. It trusts the addresses that the program passes, as any MPI must.

#![allow(unsafe_code)]

#[macro_use]
pub(crate) mod entry;

pub(crate) mod args;
mod fortran;
pub(crate) mod global;
mod interpose;
pub(crate) mod loaded;
pub(crate) mod long_double;
pub(crate) mod memory;
pub(crate) mod os;
mod plain;
pub(crate) mod stack;
