//! A real program whose imbalance is known. It spins for given CPU times, so a busy computer changes little.

use serde_json::Value;

use super::Bench;
use crate::common::repository;

#[test]
#[ignore = "needs MPICH"]
fn a_known_imbalance_gives_its_line_its_load_balance_and_its_gain() {
    let bench = Bench::new();
    bench.compile("mpicc.mpich", "uneven.c", &["-g", "-O1"]);
    let source = std::fs::read_to_string(repository("tests/programs/uneven.c")).unwrap();
    let line = source.lines().position(|line| line.ends_with("// waits")).unwrap() + 1;
    let json = |arguments: &str| bench.scratch.mpisim(arguments).exits(0).json();
    let recorded = |program: &str| {
        bench.record(&format!("mpirun.mpich -np 4 {program}")).exits(0);
        json("profile trace.jsonl --json")
    };
    let executed = |program: &str| json(&format!("profile --json -n 4 -- {program}"));
    let mut ways: Vec<&dyn Fn(&str) -> Value> = vec![&recorded];
    let can_execute = cfg!(all(target_arch = "x86_64", target_env = "gnu"));
    ways.extend(can_execute.then_some(&executed as &dyn Fn(&str) -> Value));
    let number = |value: &Value| value.as_f64().unwrap();
    for way in ways {
        let (uneven, even) = (way("./program"), way("./program even"));
        for found in [&uneven["sites"][0], &uneven["computations"][0]] {
            assert!(found["file"].as_str().unwrap().ends_with("uneven.c") && found["line"] == line, "{found}");
        }
        let balance = number(&uneven["efficiency"]["load_balance"]);
        let change = uneven["changes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["settings"][0].as_str().unwrap().starts_with("balance"));
        let (predicted, real) =
            (number(&change.unwrap()["gain"]), 1.0 - number(&even["makespan"]) / number(&uneven["makespan"]));
        println!("load balance {balance:.4}, predicted gain {predicted:.4}, real gain {real:.4}");
        assert!((balance - 2.5 / 4.0).abs() < 0.05 && (predicted - real).abs() < 0.05);
    }
    if can_execute {
        let makespan = number(&json("exec -n 4 --json --set balance=perfect -- ./program")["makespan"]);
        assert!((makespan - 0.25).abs() < 0.02, "{makespan}");
    }
}
