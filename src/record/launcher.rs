//! The user's launch command: which launcher it uses, the compiler wrapper that belongs to that, and
//! how it passes variables to ranks on other nodes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::compile::{self, Program};
use crate::base::error::{Error, Result};

const PRELOAD: &str = "LD_PRELOAD";
/// A launcher's name is one of these and a suffix, such as `.mpich`, that its wrapper shares.
const STEMS: [&str; 5] = ["mpirun", "mpiexec", "orterun", "prterun", "srun"];
const MPIS: [&str; 4] = ["mpich", "openmpi", "hydra", "mvapich"];

/// Launchers that take the same flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Family {
    OpenMpi,
    /// MPICH, and Intel MPI and MVAPICH, which derive from it.
    Hydra,
    Slurm,
    /// A script, a lone program or an unknown launcher, which is trusted to pass its environment on.
    Other,
}

/// A launch command, such as `mpirun -np 2 ./app`.
#[derive(Debug)]
pub(crate) struct Launcher {
    words: Vec<OsString>,
    /// The launcher's place among `words`: something like `timeout 60` may come first.
    position: usize,
    family: Family,
    wrapper: PathBuf,
}

impl Launcher {
    /// Finds the launcher in `words`, and its C compiler wrapper unless `wrapper` names one.
    pub(crate) fn identify(words: &[OsString], wrapper: Option<&Path>) -> Result<Self> {
        let first = Path::new(words.first().map_or(OsStr::new(""), OsString::as_os_str));
        if locate(first).is_none() {
            return Err(Error::new(format!("cannot find the command `{}`", first.display()))
                .help("check its name and PATH, or load your MPI's module"));
        }
        let found = words.iter().enumerate().find_map(|(position, word)| {
            suffix(word.as_ref()).and_then(|_| locate(word.as_ref())).map(|path| (position, path))
        });
        let (position, family) = found.as_ref().map_or((0, Family::Other), |(at, path)| (*at, family(path)));
        let candidates = match (wrapper, &found) {
            (Some(named), _) => vec![named.to_owned()],
            (None, Some((_, path))) if family != Family::Slurm => wrappers(path, family),
            (None, _) => vec!["mpicc".into()],
        };
        let wrapper = candidates.iter().find_map(|candidate| locate(candidate)).ok_or_else(|| {
            Error::new(format!("cannot find the MPI compiler wrapper `{}`", candidates[0].display())).help(
                "install your MPI's development package (libmpich-dev or libopenmpi-dev on Debian), \
                 or name its C wrapper with --mpicc",
            )
        })?;
        Ok(Self { words: words.to_vec(), position, family, wrapper })
    }

    /// Puts `program`, compiled for this launcher's MPI, in `folder`, and gives its path.
    pub(crate) fn compile(&self, program: &Program, folder: &Path) -> Result<PathBuf> {
        compile::cached(&self.wrapper, program, folder)
    }

    /// The command as the user gave it. A program to launch can be appended.
    pub(crate) fn command(&self) -> Command {
        command_of(&self.words)
    }

    /// The command, with `library` preloaded and `variable` set in every rank.
    pub(super) fn preloading(&self, library: &Path, variable: (&str, &OsStr)) -> Command {
        let preload = extended(&env::var_os(PRELOAD).unwrap_or_default(), library);
        let variables = [(PRELOAD, preload.as_os_str()), variable];
        let mut words = self.words.clone();
        keep_in_own_preloads(&mut words, library);
        let rest = words.split_off(self.position + 1);
        words.extend(exporting(self.family, rest, &variables));
        let mut command = command_of(&words);
        command.envs(variables);
        command
    }
}

fn command_of(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// The recorder goes last: a sanitizer must be first, and another PMPI tool then calls into it.
fn extended(preload: &OsStr, library: &Path) -> OsString {
    if preload.is_empty() { library.into() } else { [preload, library.as_os_str()].join(OsStr::new(":")) }
}

/// A command that sets LD_PRELOAD itself would otherwise turn the recorder off.
fn keep_in_own_preloads(words: &mut [OsString], library: &Path) {
    for at in 0..words.len() {
        let is_value = at >= 2 && words[at - 1] == PRELOAD && (words[at - 2] == "-genv" || words[at - 2] == "-env");
        let is_for_env = || {
            let is_argument = |&at: &usize| {
                let is_value = at > 0 && ["-u", "--unset", "-C", "--chdir"].iter().any(|flag| words[at - 1] == *flag);
                is_value || is_flag(&words[at]) || words[at].as_encoded_bytes().contains(&b'=')
            };
            (0..at).rfind(|at| !is_argument(at)).is_some_and(|command| Path::new(&words[command]).ends_with("env"))
        };
        let is_for_launcher = || ["-x", "-genv", "-env", "--env"].iter().any(|flag| words[at - 1] == *flag);
        let assigns = at > 0 && words[at].as_encoded_bytes().starts_with(b"LD_PRELOAD=");
        if is_value || assigns && (is_for_launcher() || is_for_env()) {
            words[at] = extended(&words[at], library);
        }
    }
}

fn is_flag(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

/// How many of `srun`'s arguments are its own. A flag takes at most one value, and that is seldom a program's path.
fn own_to_slurm(arguments: &[OsString]) -> usize {
    let may_take_value = |word: &OsString| match word.as_encoded_bytes() {
        [b'-', b'-', name @ ..] => !name.contains(&b'='),
        short => matches!(short, [b'-', _]),
    };
    let is_program = |&at: &usize| {
        let (word, is_value) = (&arguments[at], at > 0 && may_take_value(&arguments[at - 1]));
        !is_flag(word) && (!is_value || word.as_encoded_bytes().contains(&b'/') && locate(word.as_ref()).is_some())
    };
    (0..arguments.len()).find(is_program).unwrap_or(arguments.len())
}

/// Open MPI refuses `-x` beside a list of variables to pass on. Adds `names` to the one that the flags or the
/// environment give, and says whether there is one.
fn extend_open_mpi_list<'n>(arguments: &mut Vec<OsString>, names: impl Iterator<Item = &'n str>) -> bool {
    const LIST: &str = "mca_base_env_list";
    let place = |name: &str| Some(2 + arguments.windows(3).position(|words| is_flag(&words[0]) && words[1] == name)?);
    let value = |name| place(name).map(|at| arguments[at].clone()).or_else(|| env::var_os(format!("OMPI_MCA_{name}")));
    let Some(mut list) = value(LIST) else { return false };
    let delimiter = value("mca_base_env_list_delimiter").unwrap_or(";".into());
    list.extend(names.flat_map(|name| [&*delimiter, name.as_ref()]));
    match place(LIST) {
        Some(at) => arguments[at] = list,
        None => drop(arguments.splice(..0, ["--mca".into(), LIST.into(), list])),
    }
    true
}

/// A launcher's `arguments`, with the flags that send `variables`, which it has itself, to every node.
fn exporting(family: Family, mut arguments: Vec<OsString>, variables: &[(&str, &OsStr)]) -> Vec<OsString> {
    match family {
        Family::OpenMpi if extend_open_mpi_list(&mut arguments, variables.iter().map(|&(name, _)| name)) => arguments,
        Family::OpenMpi => {
            // `-x` holds for one program, and a `:` starts the next.
            let flags = || variables.iter().flat_map(|&(name, _)| ["-x".into(), name.into()]);
            let programs = arguments.split_inclusive(|word| word == ":");
            programs.flat_map(|program| flags().chain(program.iter().cloned())).collect()
        }
        Family::Hydra => {
            let is_set = |name: &str| arguments.windows(2).any(|pair| pair[0] == "-genv" && pair[1] == name);
            let unset = variables.iter().filter(|(name, _)| !is_set(name));
            let flags = unset.flat_map(|&(name, value)| ["-genv".into(), name.into(), value.into()]);
            flags.chain(arguments.iter().cloned()).collect()
        }
        Family::Slurm => {
            let names = variables.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(",");
            let own = (0..own_to_slurm(&arguments)).find(|&at| {
                arguments[at].as_encoded_bytes().starts_with(b"--export=") || at > 0 && arguments[at - 1] == "--export"
            });
            match own.map(|at| &mut arguments[at]) {
                None => arguments.insert(0, "--export=ALL".into()),
                Some(list) => match list.to_string_lossy().to_ascii_uppercase().as_str() {
                    "ALL" | "--EXPORT=ALL" => {}
                    "NONE" => *list = names.into(),
                    "--EXPORT=NONE" => *list = format!("--export={names}").into(),
                    _ => list.push(format!(",{names}")),
                },
            }
            arguments
        }
        Family::Other => arguments,
    }
}

/// What follows the stem in a launcher's name, or nothing if `path` names no launcher.
fn suffix(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let suffix = STEMS.iter().find_map(|stem| name.strip_prefix(stem))?;
    // A launcher is asked for its version, which a script such as `mpirun.sh` would take for an order to run.
    let names_an_mpi = suffix.split(['.', '-']).nth(1).is_some_and(|word| MPIS.iter().any(|mpi| word.starts_with(mpi)));
    (suffix.is_empty() || names_an_mpi).then_some(suffix)
}

/// The executable that a shell would run for `name`.
fn locate(name: &Path) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    if name.components().count() > 1 {
        return std::path::absolute(name).ok().filter(runs);
    }
    env::split_paths(&env::var_os("PATH")?).filter_map(|folder| std::path::absolute(folder.join(name)).ok()).find(runs)
}

fn family(launcher: &Path) -> Family {
    if launcher.file_name().is_some_and(|name| name == "srun") {
        return Family::Slurm;
    }
    let asked = Command::new(launcher).arg("--version").stdin(Stdio::null()).output();
    let said = asked.map(|said| [said.stdout, said.stderr].concat()).unwrap_or_default();
    let mentions = |words: &[&str]| words.iter().any(|word| String::from_utf8_lossy(&said).contains(word));
    if mentions(&["Open MPI", "OpenRTE", "open-mpi"]) {
        Family::OpenMpi
    } else if mentions(&["HYDRA", "Intel(R) MPI"]) {
        Family::Hydra
    } else {
        Family::Other
    }
}

/// The wrappers that could belong to `launcher`, likeliest first. There is at least one.
fn wrappers(launcher: &Path, family: Family) -> Vec<PathBuf> {
    // Debian's `mpirun` and `mpicc` are links that can be switched apart, so the links are followed.
    let follow = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    let mut chain: Vec<PathBuf> = std::iter::successors(Some(launcher.to_owned()), follow).collect();
    chain.reverse();
    let beside = |path: &PathBuf, suffix: &str| path.with_file_name(format!("mpicc{suffix}"));
    let usual = match family {
        Family::OpenMpi => ".openmpi",
        Family::Hydra => ".mpich",
        Family::Slurm | Family::Other => "",
    };
    let named = chain.iter().find_map(|path| Some((path, suffix(path).filter(|it| !["", ".hydra"].contains(it))?)));
    match named {
        // The plain `mpicc` beside this one may well be another MPI's.
        Some((path, suffix)) if !usual.is_empty() => vec![beside(path, suffix), beside(path, usual)],
        _ => {
            let nearby = chain.iter().flat_map(|path| [beside(path, usual), beside(path, "")]);
            nearby.filter(|path| path.exists()).chain(["mpicc".into()]).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<OsString> {
        text.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn each_launcher_is_told_to_export_in_its_own_way() {
        let variables = [("A", OsStr::new("1")), ("B", OsStr::new("2"))];
        for (family, given, expected) in [
            (Family::OpenMpi, "-n 1 a : -n 2 b", "-x A -x B -n 1 a : -x A -x B -n 2 b"),
            (Family::Hydra, "-n 1 a : -n 2 b", "-genv A 1 -genv B 2 -n 1 a : -n 2 b"),
            (Family::Hydra, "-genv A 7 a", "-genv B 2 -genv A 7 a"),
            (Family::Slurm, "-n 2 a", "--export=ALL -n 2 a"),
            (Family::Slurm, "--export=ALL a", "--export=ALL a"),
            (Family::Slurm, "--export=none a", "--export=A,B a"),
            (Family::Slurm, "--export NONE a", "--export A,B a"),
            (Family::Slurm, "--export=HOME,X=1 a", "--export=HOME,X=1,A,B a"),
            (Family::Slurm, "-p x -l --export=none a", "-p x -l --export=A,B a"),
            (Family::Slurm, "-n 2 a --export=a.csv", "--export=ALL -n 2 a --export=a.csv"),
            (Family::Slurm, "-n2 a --export none", "--export=ALL -n2 a --export none"),
            (Family::Slurm, "-l /bin/sh --export=a.csv", "--export=ALL -l /bin/sh --export=a.csv"),
            (Family::OpenMpi, "-n 1 --mca mca_base_env_list X=1 a", "-n 1 --mca mca_base_env_list X=1;A;B a"),
            (Family::Other, "-n 2 a", "-n 2 a"),
        ] {
            assert_eq!(exporting(family, words(given), &variables), words(expected));
        }
    }

    #[test]
    fn a_commands_own_preload_keeps_the_recorder() {
        for expected in [
            "mpirun -x LD_PRELOAD=a.so:/r.so -genv LD_PRELOAD b.so:/r.so -x LD_PRELOAD app",
            "srun /usr/bin/env -i -u B A=1 LD_PRELOAD=a.so:/r.so app LD_PRELOAD=its-own",
        ] {
            let mut command = words(&expected.replace(":/r.so", ""));
            keep_in_own_preloads(&mut command, Path::new("/r.so"));
            assert_eq!(command, words(expected));
        }
    }

    #[test]
    fn a_script_is_not_taken_for_a_launcher() {
        let found = ["/bin/mpirun", "mpiexec.mpich", "mpirun-openmpi-mp", "mpirun.sh", "srun_all"];
        let expected = [Some(""), Some(".mpich"), Some("-openmpi-mp"), None, None];
        assert_eq!(found.map(|name| suffix(Path::new(name))), expected);
    }

    #[test]
    fn the_wrapper_follows_the_launchers_links() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in ["mpiexec.hydra", "mpicc.mpich", "mpicc", "orterun"] {
            std::fs::write(path(name), "").unwrap();
        }
        for (link, target) in [("mpirun", "mpirun.mpich"), ("mpirun.mpich", "mpiexec.hydra")] {
            std::os::unix::fs::symlink(target, path(link)).unwrap();
        }
        for launcher in ["mpirun", "mpirun.mpich", "mpiexec.hydra"] {
            assert_eq!(wrappers(&path(launcher), Family::Hydra)[0], path("mpicc.mpich"));
        }
        assert_eq!(wrappers(&path("orterun"), Family::OpenMpi)[0], path("mpicc"));
    }
}
