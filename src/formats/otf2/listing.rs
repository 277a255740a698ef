//! An archive's records as lines of JSON, so that their conversion can be fuzzed without libotf2.

use std::path::Path;

use serde::Deserialize;

use super::definitions::Definitions;
use super::records::{Definition, Event};
use crate::base::error::Result;
use crate::trace::Trace;

#[derive(Deserialize)]
enum Line {
    Creator(String),
    Define(Definition),
    /// An event at a tick, in each of these locations.
    At(Vec<u64>, u64, Event),
}

/// A line that is no record is passed over, which lets a fuzzer's other changes count.
pub(crate) fn read(text: &str) -> Result<Trace> {
    let (mut creator, mut definitions, mut events) = (String::new(), Definitions::default(), Vec::new());
    for line in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match line {
            Line::Creator(name) => creator = name,
            Line::Define(definition) => definitions.add(definition),
            Line::At(locations, time, event) => events.push((locations, time, event)),
        }
    }
    definitions.check()?;
    super::convert(Path::new("listing"), &creator, &definitions, |location, timeline| {
        let own = events.iter().filter(|(locations, ..)| locations.contains(&location));
        own.for_each(|&(_, time, event)| timeline.add(time, event));
        Ok(true)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::ids::{CommIndex, Rank, Slot};
    use crate::trace::{CollectiveKind, Mode, NO_EXTRA, Op, Work};

    /// An archive of two ranks with a window, in which region 1 is `call`.
    fn archive(call: &str, lines: &[&str]) -> Result<Trace> {
        let definitions = [
            r#"{"TicksPerSecond":1000000000}"#,
            r#"{"Group":{"id":0,"kind":4,"paradigm":4,"flags":0,"members":[0,1]}}"#,
            r#"{"Group":{"id":1,"kind":5,"paradigm":4,"flags":0,"members":[0,1]}}"#,
            r#"{"Group":{"id":2,"kind":5,"paradigm":4,"flags":0,"members":[1,1]}}"#,
            r#"{"Group":{"id":3,"kind":5,"paradigm":4,"flags":0,"members":[]}}"#,
            r#"{"Comm":{"id":0,"name":0,"group":1}}"#,
            r#"{"Window":{"id":0,"comm":0}}"#,
            r#"{"Region":[1,1,0,4,0,0]}"#,
            &format!(r#"{{"Text":{{"id":1,"text":"{call}"}}}}"#),
        ];
        let definitions = definitions.iter().map(|it| format!("{{\"Define\":{it}}}\n"));
        read(&definitions.chain(lines.iter().map(|it| format!("{{\"At\":[{it}]}}\n"))).collect::<String>())
    }

    const ENTER: &str = r#"[0],5,{"Enter":1}"#;

    #[test]
    fn a_send_that_is_paired_with_a_receive_is_a_standard_one() {
        let halves = [ENTER, r#"[0],5,{"Mpi":{"Send":[1,0,0,8]}}"#, r#"[0],5,{"Mpi":{"Recv":[1,0,0,8]}}"#];
        let trace = archive("MPI_Ssend", &halves).unwrap();
        assert!(matches!(trace.block(Rank::new(0)).parts[0], Op::Send { mode: Mode::Standard, .. }));
    }

    #[test]
    fn time_counts_once_though_the_clock_is_set_back() {
        let (enter, leave) = (r#"[0],100,{"Enter":1}"#, r#"[0],0,{"Leave":1}"#);
        let trace = archive("MPI_Test", &[r#"[0],0,"Begin""#, enter, leave, enter, leave]).unwrap();
        assert_eq!(trace.ops(Rank::new(0)), [Op::Work(Work::Time(100.0))]);
    }

    #[test]
    fn a_collective_gets_no_sizes_from_one_of_another_kind() {
        let alltoallv = r#"[0],0,{"Mpi":{"Collective":[9,0,0,16,16]}}"#;
        let trace = archive("", &[alltoallv, r#"[1],0,{"Mpi":{"Collective":[1,0,0,0,4]}}"#]).unwrap();
        let (kind, slot, extra) = (CollectiveKind::Bcast, Slot::BLOCKING, NO_EXTRA);
        assert_eq!(
            trace.ops(Rank::new(1)),
            [Op::Collective { kind, comm: CommIndex::WORLD, root: 0, slot, extra, bytes: 4 }]
        );
    }

    #[test]
    fn an_epochs_group_may_be_empty_but_holds_no_rank_twice() {
        let post = |group| {
            let sync = format!(r#"{{"GroupSync":{{"synchronised":true,"group":{group}}}}}"#);
            archive("MPI_Win_post", &[ENTER, &format!(r#"[0],5,{{"Mpi":{{"OneSided":[0,{sync}]}}}}"#)])
        };
        assert!(post(2).unwrap_err().message().ends_with("a group holds rank 1 twice"));
        assert!(matches!(post(3).unwrap().ops(Rank::new(0)), [Op::Epoch { targets, .. }] if targets.len == 0));
    }

    #[test]
    fn a_wait_for_a_receive_that_was_never_described_ends_at_once() {
        let records = [r#"[0],0,{"Mpi":{"IrecvRequest":1}}"#, r#"[0],0,{"Mpi":{"IsendComplete":1}}"#];
        assert!(crate::Simulation::new().run(&archive("", &records).unwrap()).unwrap().is_ok());
    }
}
