//! Where in the program an MPI call is made.
//!
//! The rank gives the simulator only binaries and offsets, once for each site. The simulator reads the debug
//! information if it has to name the site.
//!
//! Unwinding takes a microsecond, so a stack is remembered by its innermost return address and its depth. A wrapper's
//! callers may have both in common. So the places of the outer return addresses are remembered too, and read each time.

use std::ops::Range;

use super::{clock, link, python};
use crate::facade::entry::{self, Entry};
use crate::facade::loaded;
use crate::facade::stack::{self, Return};
use crate::handle::Map;
use crate::prelude::*;
use crate::wire::{Frame, Record};

/// How many frames of a stack are kept.
const MOST_FRAMES: usize = 10;
/// Beyond this, all are forgotten. Arrays of varying length can give one site any number of depths.
const MOST_STACKS: usize = 1 << 15;

/// Whose code an address is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    Program,
    /// An MPI's own Fortran library.
    Fortran,
    Mpi4py,
    ThisLibrary,
    CLibrary,
}

struct Binary {
    addresses: Range<usize>,
    base: usize,
    path: String,
    code: Code,
}

/// The returns of a stack, and its site.
type Stack = (Vec<Return>, u32);

#[derive(Default)]
struct Sites {
    binaries: Vec<Binary>,
    /// By the function that is called, and its own return.
    stacks: Map<(usize, Return), Vec<Stack>>,
    /// By the function that is called and the frames. Each is a return address and 0, or a line of Python.
    numbers: Map<(usize, Vec<(usize, u32)>), u32>,
}

static SITES: Global<RefCell<Option<Sites>>> = Global::new(RefCell::new(None));

fn with<T>(work: impl FnOnce(&mut Sites) -> T) -> T {
    work(SITES.borrow_mut().get_or_insert_default())
}

impl Sites {
    fn binary_at(&mut self, address: usize) -> Option<&Binary> {
        if !self.binaries.iter().any(|binary| binary.addresses.contains(&address)) {
            let found = loaded::binaries().into_iter().find(|binary| binary.addresses.contains(&address))?;
            let mut path = found.path();
            let name = path.rsplit('/').next().unwrap_or_default();
            let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
            let code = match () {
                () if is_any(&["libmpi_mpifh", "libmpi_usempi", "libmpichfort", "libmpifort"]) => Code::Fortran,
                () if is_any(&["libc.so"]) => Code::CLibrary,
                () if found.addresses.contains(&(current as *const () as usize)) => Code::ThisLibrary,
                () if path.contains("/mpi4py/MPI.") => Code::Mpi4py,
                () => Code::Program,
            };
            // The loader has no name for the program, and may have a relative one for a library.
            if !path.starts_with('/') {
                let file = std::fs::canonicalize(if path.is_empty() { "/proc/self/exe" } else { &path });
                path = file.map_or(path, |file| file.to_string_lossy().into_owned());
            }
            self.binaries.push(Binary { addresses: found.addresses, base: found.base, path, code });
        }
        self.binaries.iter().find(|binary| binary.addresses.contains(&address))
    }
}

pub(crate) fn code_at(address: usize) -> Code {
    with(|sites| sites.binary_at(address).map_or(Code::Program, |binary| binary.code))
}

/// The number of the site of the call in progress.
pub(crate) fn current() -> u32 {
    let entry::Current { entry, caller, site, .. } = entry::current();
    let key = (std::ptr::from_ref(entry) as usize, caller);
    let remembered = |sites: &mut Sites| {
        let is_current = |(returns, _): &&Stack| returns.iter().all(|outer| outer.is_current());
        Some(sites.stacks.get(&key)?.iter().find(is_current)?.1)
    };
    let site = site.or_else(|| with(remembered)).unwrap_or_else(|| find(entry, key));
    entry::keep_site(site);
    site
}

fn find(entry: &Entry, key @ (_, caller): (usize, Return)) -> u32 {
    clock::pause();
    let python_site = || python::with_stack(MOST_FRAMES, |lines, describe| number(entry, lines, describe));
    // A sleep does not come through the dispatcher, and so has no caller.
    let is_sleep = caller.address == 0;
    if !is_sleep
        && is_from_python()
        && let Some(site) = python_site()
    {
        return site;
    }
    let returns = unwind(caller);
    let binary = |address| with(|sites| sites.binary_at(address).map(|binary| binary.addresses.start));
    if is_sleep
        && python::interpreter().zip(returns.first()).is_some_and(|(one, other)| binary(one) == binary(other.address))
        && let Some(site) = python_site()
    {
        return site;
    }
    let site = number(entry, returns.iter().map(|it| (it.address, 0)).collect(), &|(address, _)| {
        let place = with(|sites| sites.binary_at(address).map(|binary| (binary.path.clone(), address - binary.base)));
        let (file, offset) = place.unwrap_or_default();
        Frame { file, function: String::new(), line: 0, offset: offset as u64 }
    });
    if !is_sleep {
        with(|sites| {
            if sites.stacks.len() == MOST_STACKS {
                sites.stacks.clear();
            }
            sites.stacks.entry(key).or_default().push((returns, site));
        });
    }
    site
}

/// The returns to the program's code, from `caller` outwards.
fn unwind(caller: Return) -> Vec<Return> {
    let mut returns = Vec::from_iter(Some(caller).filter(|caller| caller.address != 0));
    stack::unwind(&mut |found| {
        match with(|sites| sites.binary_at(found.address).map(|binary| binary.code)) {
            _ if found.place <= caller.place => {}
            Some(Code::ThisLibrary) if returns.is_empty() => {}
            // These call the program only to start it, a thread or a callback.
            None | Some(Code::ThisLibrary | Code::CLibrary) => return false,
            Some(_) => returns.push(found),
        }
        returns.len() < MOST_FRAMES
    });
    returns
}

/// Tells the simulator of a site that is new.
fn number(entry: &Entry, frames: Vec<(usize, u32)>, describe: &dyn Fn((usize, u32)) -> Frame) -> u32 {
    let key = (std::ptr::from_ref(entry) as usize, frames);
    with(|sites| sites.numbers.get(&key).copied()).unwrap_or_else(|| {
        let frames = key.1.iter().copied().map(describe).collect();
        link::write(&Record::Site { call: entry.name.to_owned(), frames });
        with(|sites| {
            let number = sites.numbers.len() as u32;
            sites.numbers.insert(key, number);
            number
        })
    })
}

/// Stands for a site in the text of a fault. The simulator replaces it by the call's name, file and line.
pub(crate) fn cite(site: u32) -> String {
    format!("\0{site}\0")
}

/// Whether mpi4py makes the call in progress.
pub(crate) fn is_from_python() -> bool {
    code_at(entry::current().caller.address) == Code::Mpi4py
}
