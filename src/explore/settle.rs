//! The command that explores the program behind a recording.

use crate::base::files::file_name;

/// Launchers' options that take no value, and those that take two. Any other takes one, unless it holds its value.
const WITHOUT_VALUE: [&str; 14] = [
    "oversubscribe",
    "allow-run-as-root",
    "use-hwthread-cpus",
    "report-bindings",
    "tag-output",
    "prepend-rank",
    "label",
    "exclusive",
    "overlap",
    "genvall",
    "envall",
    "l",
    "v",
    "q",
];
const WITH_TWO_VALUES: [&str; 6] = ["mca", "gmca", "prtemca", "pmixmca", "env", "genv"];

/// `about` is the recording's, which holds its launch command as a shell would read it.
pub(super) fn command(about: Option<&str>, ranks: u32) -> String {
    let launch = about.and_then(|about| about.strip_prefix("recorded from "));
    format!("mpisim explore -n {ranks} -- {}", launch.and_then(program).unwrap_or("PROGRAM"))
}

/// What follows the launcher and its options.
fn program(launch: &str) -> Option<&str> {
    let (launcher, mut rest) = launch.split_once(' ')?;
    let name = file_name(launcher);
    if name == "mpisim" {
        return rest.split_once("-- ").map(|(_, program)| program);
    }
    ["mpirun", "mpiexec", "srun"].iter().find(|known| name.starts_with(*known))?;
    while let Some((option, after)) = rest.split_once(' ').filter(|(word, _)| word.starts_with(['-', '\''])) {
        let name = option.strip_prefix('-')?.trim_start_matches('-');
        let holds_value = name.contains('=') || name.ends_with(|letter: char| letter.is_ascii_digit());
        let values = match () {
            () if name.is_empty() || holds_value || WITHOUT_VALUE.contains(&name) => 0,
            () if WITH_TWO_VALUES.contains(&name) => 2,
            () => 1,
        };
        rest = after.splitn(values + 1, ' ').nth(values)?;
    }
    // Several programs in one launch cannot be given to `explore`.
    Some(rest).filter(|rest| !rest.contains(" : "))
}

#[test]
fn the_program_is_what_follows_the_launchers_options() {
    let cases = [
        ("mpirun -np 3 ./app -n 5", "./app -n 5"),
        ("/usr/bin/mpiexec.mpich --oversubscribe --mca btl self -n4 python3 app.py", "python3 app.py"),
        ("mpisim exec -n 3 -- ./app", "./app"),
        ("mpirun -np 1 ./a : -np 2 ./b", "PROGRAM"),
        ("./job.sh 3", "PROGRAM"),
    ];
    for (launch, program) in cases {
        assert_eq!(command(Some(&format!("recorded from {launch}")), 3), format!("mpisim explore -n 3 -- {program}"));
    }
}
