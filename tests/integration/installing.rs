//! What an installed command needs to stand alone: examples, help, and good manners in a shell.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Ran, Scratch, repository};

fn commands() -> Vec<String> {
    let help = Scratch::new().mpisim("--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<String> = names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect();
    assert!(names.contains(&"run".to_owned()) && names.contains(&"man".to_owned()), "{help}");
    names
}

fn files(scratch: &Scratch) -> Vec<String> {
    scratch.path("").read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn every_trace_and_platform_is_listed_and_printed() {
    let scratch = Scratch::new();
    let list = scratch.mpisim("examples");
    for (folder, extension) in [("traces", "jsonl"), ("platforms", "toml")] {
        let paths = std::fs::read_dir(repository(folder)).unwrap().map(|file| file.unwrap().path());
        for path in paths.filter(|path| path.extension().is_some_and(|found| found == extension)) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            list.exits(0).says(&format!("\n  {name} "));
            assert_eq!(scratch.mpisim(&format!("examples {name}")).stdout, std::fs::read_to_string(&path).unwrap());
        }
    }
    scratch.mpisim("examples traces/halo.jsonl").exits(0).says("halo2d");
    scratch.mpisim("examples infinband").exits(2).says("did you mean `infiniband`?");
}

#[test]
fn every_help_has_an_example_of_its_command() {
    for name in commands() {
        let help = Scratch::new().mpisim(&format!("{name} --help")).stdout;
        let examples = help.split_once("\nExample").unwrap_or_else(|| panic!("no example in:\n{help}")).1;
        assert!(examples.contains(&format!("mpisim {name} ")), "{help}");
    }
}

#[test]
fn completions_and_man_pages_cover_every_command() {
    let scratch = Scratch::new();
    scratch.mpisim("--version").exits(0).says(concat!("mpisim ", env!("CARGO_PKG_VERSION")));
    scratch.mpisim("man").exits(0).says(".TH mpisim 1");
    scratch.mpisim("man -o .").exits(0);
    let scripts = ["bash", "zsh", "fish"].map(|shell| scratch.mpisim(&format!("completions {shell}")));
    for name in commands() {
        assert!(scratch.read(&format!("mpisim-{name}.1")).contains("Example"));
        for script in &scripts {
            script.exits(0).says(&name).says("platform");
        }
    }
}

#[test]
fn no_color_turns_colour_off() {
    let is_coloured = |no_color: &str| {
        let mut help = Scratch::new().command("--help");
        Ran::from(help.current_dir("/").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color)).stdout.contains('\x1b')
    };
    assert!(is_coloured("") && !is_coloured("1"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    scratch.mpisim("generate ring --iterations 2000 -o ring.jsonl").exits(0);
    for (arguments, signal) in [
        ("run ring.jsonl --log", Some(Signal::PIPE.as_raw())),
        ("generate ring --iterations 4000000000", None),
        ("convert ring.jsonl -o -", None),
    ] {
        let mut child = scratch.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert_eq!((ended.status.signal(), ended.status.code().unwrap_or(0)), (signal, 0), "{arguments}");
        assert_eq!(String::from_utf8_lossy(&ended.stderr), "");
    }
}

/// Starts to replace the file `out` after a shell's `preamble`, and waits until there is a draft.
fn start_writing(scratch: &Scratch, preamble: &str) -> Child {
    let script = format!("{preamble} exec \"$0\" generate ring --iterations 99000000 -o out");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_mpisim")]).current_dir(scratch.write("out", "old").path(""));
    let mut child = shell.spawn().unwrap();
    while files(scratch).len() < 2 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    child
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_leaves_no_draft_and_stays_ignored_under_nohup() {
    for is_ignored in [false, true] {
        let scratch = Scratch::new();
        let mut child = start_writing(&scratch, if is_ignored { "trap '' HUP;" } else { "" });
        // The tests themselves may run under `nohup`.
        for signal in [Signal::HUP, Signal::TERM] {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        let signal = child.wait().unwrap().signal();
        assert!(!is_ignored || signal == Some(Signal::TERM.as_raw()));
        assert_eq!(files(&scratch), ["out"]);
    }
}

#[test]
fn an_interrupt_keeps_the_old_file_and_leaves_no_draft() {
    for signal in [Signal::INT, Signal::TERM] {
        let scratch = Scratch::new();
        let mut child = start_writing(&scratch, "");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!((files(&scratch), scratch.read("out")), (vec!["out".to_owned()], "old".to_owned()));
    }
}

#[test]
fn a_write_with_no_room_keeps_the_old_file_and_leaves_no_draft() {
    let scratch = Scratch::new();
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "ulimit -f 8; exec \"$0\" generate ring --iterations 999 -o out",
        env!("CARGO_BIN_EXE_mpisim"),
    ]);
    Ran::from(limited.current_dir(scratch.write("out", "old").path(""))).exits(2).says("cannot write `out`");
    assert_eq!((files(&scratch), scratch.read("out")), (vec!["out".to_owned()], "old".to_owned()));
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    std::fs::set_permissions(scratch.write("out", "old").path("out"), PermissionsExt::from_mode(0o600)).unwrap();
    scratch.mpisim("generate ring -o out").exits(0);
    assert_eq!(scratch.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
