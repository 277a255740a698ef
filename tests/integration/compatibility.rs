//! Files of version 1 open for ever, and JSON keeps to its schemas. The fixtures are never edited.

use std::process::Command;

use serde_json::json;

use crate::common::{Ran, Scratch, assert_close, repository};

/// Runs `mpisim` among the fixtures.
fn v1(arguments: &str) -> Ran {
    Ran::from(Scratch::new().command(arguments).current_dir(repository("tests/fixtures/v1")))
}

#[test]
fn a_trace_opens() {
    let outcome = v1("run trace.jsonl --loggops L=1us --matches --json").exits(0).json();
    assert_eq!((&outcome["matches"], &outcome["measured"]), (&json!(["1:0>0:0", "2:1>0:2"]), &json!(0.001)));
    assert_close(&outcome["makespan"], 1627.438e-6);
}

#[test]
fn a_platform_opens() {
    assert_close(&v1("run trace.jsonl --platform platform.toml --json").exits(0).json()["makespan"], 1059.736e-6);
}

#[test]
fn a_witness_opens() {
    let outcome = v1("run trace.jsonl --replay witness.json --matches --json").exits(1).json();
    assert_eq!((&outcome["status"], &outcome["matches"]), (&json!("deadlock"), &json!(["2:1>0:0"])));
}

#[test]
fn a_scenario_opens_and_its_witness_still_fits() {
    let ran = v1("test scenario.toml");
    ran.exits(0).says("fails as it should with deadlock").says("1 passed");
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("passed over"));
}

#[test]
fn a_workload_opens() {
    // Two runs of the trace, with a millisecond between them.
    assert_close(&v1("run workload.toml --loggops L=1us --json").exits(0).json()["makespan"], 2.0 * 1627.438e-6 + 1e-3);
}

#[test]
fn a_stored_sweep_opens() {
    let last = &v1("sweep merge sweep --json").exits(0).json()["points"][3];
    assert_eq!(last["values"], json!({"latency": "2us", "seed": "2"}));
    assert_close(&last["makespan"], 1633.438e-6);
}

#[test]
fn a_stored_sweep_of_a_program_opens() {
    let points = &v1("sweep merge ../v2/sweep --json").exits(1).json()["points"];
    assert_close(&points[1]["speedup"], 50.0 / 30.0);
    assert_eq!((&points[1]["numbers"]["latency_value"], &points[2]["status"]), (&json!(0), &json!("failed")));
    assert!(points[2]["fault"].as_str().unwrap().contains("exited with 5"));
    assert!(points[3]["error"].as_str().unwrap().contains("the time is up"));
}

#[test]
fn a_benchmark_log_opens() {
    assert_eq!(v1("calibrate benchmark.txt -o /dev/null --json").exits(0).json()["levels"][0]["eager"], 16383);
}

/// Whether each line of `lines` keeps to the schema of this name.
fn validate(schema: &str, lines: &str) -> Ran {
    const PROGRAM: &str = "import json, sys, jsonschema
schema = json.load(open(sys.argv[1]))
jsonschema.Draft202012Validator.check_schema(schema)
for line in open(sys.argv[2]):
    jsonschema.Draft202012Validator(schema).validate(json.loads(line))";
    assert!(!lines.is_empty());
    let scratch = Scratch::new();
    let (schema, lines) = (repository(&format!("schemas/{schema}.json")), scratch.write("lines", lines).path("lines"));
    Ran::from(Command::new("/usr/bin/python3").args(["-c", PROGRAM, &schema]).arg(lines))
}

#[test]
#[ignore = "needs Debian's python3-jsonschema"]
fn outputs_keep_to_their_schemas() {
    for arguments in [
        "run trace.jsonl --matches --critical-path",
        "run trace.jsonl --replay witness.json",
        "run ../../../traces/overtake.jsonl --ordering none --jitter 1ms --seed 3",
        "run workload.toml",
        "explore trace.jsonl --all",
        "explore ../../../traces/overtake.jsonl --ordering none --all",
        "sweep merge sweep",
        "sweep merge ../v2/sweep",
        "tolerance trace.jsonl --loggops G=0",
        "tolerance trace.jsonl",
        "profile trace.jsonl",
        "profile ../../../traces/deadlock.jsonl",
        "compare trace.jsonl workload.toml",
        "tolerance ../../../traces/deadlock.jsonl",
        "calibrate benchmark.txt -o /dev/null",
        "placement workload.toml --pair 0,1",
        "info trace.jsonl",
    ] {
        let (command, ran) = (arguments.split(' ').next().unwrap(), v1(&format!("{arguments} --json")));
        validate(command, &ran.json().to_string()).exits(0);
        validate(command, r#"{"version":1}"#).exits(1).says("ValidationError");
    }
}

#[test]
#[ignore = "needs Debian's python3-jsonschema"]
fn traces_keep_to_their_schema() {
    for folder in ["traces", "traces/jobs", "tests/fixtures/v1", "tests/fixtures/seeds/native"] {
        let paths = std::fs::read_dir(repository(folder)).unwrap().map(|file| file.unwrap().path());
        let traces = paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        validate("trace", &traces.map(|path| std::fs::read_to_string(path).unwrap()).collect::<String>()).exits(0);
    }
    for line in [r#"{"rank":0,"op":"sned"}"#, r#"{"rank":0,"op":"send","too":1}"#, r#"{"ranks":2}"#] {
        validate("trace", line).exits(1).says("ValidationError");
    }
}
