//! Looks at a program's file before it is run.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, DT_STRTAB, EM_X86_64, FileHeader64, PT_LOAD};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache, ReadRef};

use super::library::STAND_INS;
use crate::base::error::{Error, Result};
use crate::exec::{Abi, Executable};

/// The file that the command's first word names.
pub(super) fn find(program: &Executable) -> Result<PathBuf> {
    let name = Path::new(&program.words[0]);
    let within = |path: &Path| program.folder.as_deref().unwrap_or(Path::new("")).join(path);
    let can_run = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let (has_folder, shown) = (name.components().count() > 1, name.display());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&path).map(|folder| within(&folder.join(name)));
    match if has_folder { Some(within(name)).filter(can_run) } else { candidates.find(can_run) } {
        Some(found) => Ok(found),
        None if can_run(&within(name)) => {
            Err(Error::new(format!("`{shown}` is not in PATH")).help(format!("write ./{shown}")))
        }
        None if within(name).is_file() => Err(Error::new(format!("`{shown}` may not be run"))
            .help("build the program with mpicc, or name a script's interpreter first, as in `python3 app.py`")),
        None => Err(Error::new(format!("there is no program `{shown}`")).help("check its name, or give its path")),
    }
}

/// Its interpreter, if it has one, and the libraries that it is linked with. `None` unless it is for x86-64.
fn links(file: File) -> Option<(Option<String>, Vec<String>)> {
    let (data, endian) = (&ReadCache::new(file), LittleEndian);
    let header =
        FileHeader64::<LittleEndian>::parse(data).ok().filter(|header| header.e_machine(endian) == EM_X86_64)?;
    let segments = header.program_headers(endian, data).ok()?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let interpreter = segments.iter().find_map(|segment| segment.interpreter(endian, data).ok()?).map(text);
    let entries = segments.iter().find_map(|segment| segment.dynamic(endian, data).ok()?).unwrap_or_default();
    let tagged = |tag| entries.iter().filter(move |entry| entry.d_tag(endian) == tag).map(|entry| entry.d_val(endian));
    let string = |position: u64| {
        let address = tagged(DT_STRTAB).next()?.checked_add(position)?;
        let mut loads = segments.iter().filter(|segment| segment.p_type(endian) == PT_LOAD);
        let load = loads.find(|load| address.wrapping_sub(load.p_vaddr(endian)) < load.p_filesz(endian))?;
        let start = load.p_offset(endian).checked_add(address - load.p_vaddr(endian))?;
        data.read_bytes_at_until(start..data.len().ok()?, 0).ok().map(text)
    };
    Some((interpreter, tagged(DT_NEEDED).filter_map(string).collect()))
}

/// Refuses a program that cannot have its MPI replaced. Gives its ABI, if that is known before it runs.
pub(super) fn inspect(program: &Executable) -> Result<Option<Abi>> {
    let (path, shown) = (find(program)?, Path::new(&program.words[0]).display());
    let refuse = |why: &str, remedy: &str| Err(Error::new(format!("`{shown}` {why}")).help(remedy));
    if path
        .file_name()
        .is_some_and(|name| ["mpirun", "mpiexec", "srun"].iter().any(|it| name.to_string_lossy().starts_with(it)))
    {
        return refuse("is a launcher, and mpisim takes its place", "leave it out, as in `mpisim exec -n 4 -- ./app`");
    }
    let mut magic = [0; 4];
    let file = File::open(&path).and_then(|mut file| file.read_exact(&mut magic).map(|()| file));
    let Some(file) = file.ok().filter(|_| magic == object::elf::ELFMAG) else { return Ok(program.abi) };
    let Some((interpreter, needed)) = links(file) else {
        return refuse("is not a program for x86-64", "build it on this computer");
    };
    let known = STAND_INS.iter().find(|stand_in| needed.iter().any(|name| name == stand_in.name)).map(|it| it.abi);
    let is_other_mpi = |name: &&String| {
        ["libmpi.so", "libmpich.so", "libmpi_cray", "libmpi_gnu", "libmpi_ibm", "libsimgrid"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    match (interpreter, program.abi.or(known), needed.iter().find(is_other_mpi)) {
        (None, ..) => refuse("is linked statically, so its MPI cannot be replaced", "link it without -static"),
        (Some(loader), ..) if loader.contains("musl") => {
            refuse("is linked with musl", "build it with the GNU C library")
        }
        (_, None, Some(library)) => refuse(
            &format!("is linked with {library}, an MPI that mpisim cannot stand in for"),
            "build it with MPICH or Open MPI 4 or 5, or give --abi if this library has the ABI of one of those",
        ),
        (_, Some(given), _) if known.is_some_and(|known| known != given) => {
            refuse("is linked with an MPI of another ABI than --abi gives", "leave --abi out")
        }
        (_, abi, _) => Ok(abi),
    }
}
